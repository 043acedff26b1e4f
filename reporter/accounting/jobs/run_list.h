// Lists of runs, which may be too long to hold in memory.
#pragma once

#include "reporter/accounting/jobs/job_order.h"
#include "reporter/accounting/jobs/run_reader.h"

namespace gpu_report {

struct RunChoice {
    UsageFilter filter;
    Window window;
    JobOrder order;
    std::vector<RunRank> ranks = {};  // ascending
    size_t left_out = 0;
    bool is_in_brief = false;  // as for History::read_runs_in_brief()
};

// Chooses from all the runs of these jobs, by their records. The ids must ascend.
void choose_runs(History& history, const std::vector<JobId>& ids, size_t most, RunChoice& choice,
                 const UsageContext& context);

std::vector<RunUsage> list_runs(History& history, const RunChoice& choice, const UsageContext& context);

// Several threads call `append` at once. `write` gets the texts in order, a part at a time, and on any of
// those threads. All that can be lost or damaged has been read before its first call.
void stream_runs(History& history, const RunChoice& choice, const UsageContext& context,
                 const std::function<void(const RunUsage&, std::string& text)>& append,
                 const std::function<void(std::string_view)>& write);

}  // namespace gpu_report
