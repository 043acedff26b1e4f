// Makes the basis of a closed period from the history.
#pragma once

#include <set>
#include <vector>

#include "reporter/accounting/totals/charges.h"
#include "reporter/model/bill_basis.h"

namespace gpu_report {

// For each of these ascending windows, a number that changes with anything that its jobs are charged by.
std::vector<uint64_t> fingerprints_of(History& history, const std::vector<Window>& windows,
                                      const UsageContext& context);

// A period's jobs as the history has them now, by the prices and the accounts of a basis.
struct PeriodJobs {
    std::vector<Charge> charges;                // whose prices are those in the basis
    std::map<ClusterJob, BillBasis::Job> jobs;  // without their records
    std::set<ClusterJob> with_lost_end;
};

// It adds the lines that the basis lacks.
PeriodJobs jobs_in(History& history, Window window, BillBasis& basis, const UsageContext& context);

// Gives each job the records that it has now.
void add_records(PeriodJobs& present, const UsageContext& context);

// Makes those the jobs of the basis, with the records that they have now.
void take_jobs(PeriodJobs& present, BillBasis& basis, const UsageContext& context);

// For a period that is being closed, by the present prices and accounts.
NewBasis basis_of(History& history, const Bill& bill, const UsageContext& context);

}  // namespace gpu_report
