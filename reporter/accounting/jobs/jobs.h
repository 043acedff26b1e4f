// Questions about single jobs.
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"
#include "reporter/model/job_verdict.h"
#include "reporter/util/error.h"

namespace gpu_report {

struct RunUsage {
    Run run;
    Usage usage;  // within the window and the filter
    std::optional<JobVerdict> verdict = {};
    bool has_lost_end = false;
};

struct JobList {
    std::vector<RunUsage> runs;  // in order of start
    Usage total;
};

// The runs of these jobs that pass the filter.
JobList list_runs(History& history, const std::vector<JobId>& ids, const UsageFilter& filter, Window window,
                  const UsageContext& context, Warnings& warnings);

// The same runs in the same order, a part at a time, so that they need not fit in memory.
void stream_runs(History& history, const std::vector<JobId>& ids, const UsageFilter& filter, Window window,
                 const UsageContext& context, const std::function<void(const std::vector<RunUsage>&)>& sink);

// The id of an array or of a heterogeneous job means all of its members.
bool is_meant(const JobInfo& asked, const JobInfo& job);

// Every run of these jobs. Of `live_runs`, those count that the history lacks. `history` may be null.
JobList find_jobs(History* history, const std::vector<JobInfo>& jobs, std::vector<Run> live_runs,
                  const UsageFilter& filter, const UsageContext& context, Warnings& warnings);

}  // namespace gpu_report
