#pragma once

#include <string>
#include <vector>

#include "reporter/ledger/inspect/reconciliation.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

struct JobDifference {
    JobInfo job;
    Message what;
    // Within the window. Absent on the side that lacks the job.
    std::optional<double> ledger_gpu_hours;
    std::optional<double> sacct_gpu_hours;
};

struct SacctComparison {
    std::string cluster;
    Window window;
    int64_t jobs = 0;
    std::vector<JobDifference> differences = {};
    // Of the whole hours in the window. Absent if there are none, or sreport did not answer.
    std::optional<Reconciliation> with_sreport = {};
};

// Compares the GPU jobs that ran in the window and are over. An empty cluster is the local one.
SacctComparison compare_with_sacct(const std::string& state_dir, SlurmClient& controller,
                                   SlurmClient& database, const std::string& cluster, Window window,
                                   const TimeZone& zone_of_site, Warnings& warnings);

}  // namespace gpu_report
