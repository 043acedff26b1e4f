// Questions about single jobs.
#pragma once

#include "reporter/accounting/jobs/run_reader.h"
#include "reporter/util/error.h"

namespace gpu_report {

struct JobList {
    std::vector<RunUsage> runs;  // in order of start
    Usage total;
};

// The id of an array or of a heterogeneous job means all of its members.
bool is_meant(const JobInfo& asked, const JobInfo& job);

// Every run of these jobs. Of `live_runs`, those count that the history lacks. `history` may be null.
JobList find_jobs(History* history, const std::vector<JobInfo>& jobs, std::vector<Run> live_runs,
                  const UsageFilter& filter, const UsageContext& context, Warnings& warnings);

}  // namespace gpu_report
