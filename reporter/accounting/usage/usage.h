// Who used what?
#pragma once

#include "reporter/accounting/jobs/run_list.h"

namespace gpu_report {

struct UsageRequest {
    Window window;
    UsageFilter filter;
    std::vector<UsageKey> keys{UsageKey::user};
    std::optional<size_t> top;
    bool with_peaks = false;
    bool with_breakdown = false;  // also by type and by day
    bool with_budgets = true;
    bool with_jobs = false;
    bool streams_jobs = false;          // the caller reads their runs itself
    std::optional<JobOrder> job_order;  // absent: by start, or by idle time
    bool of_waste = false;              // rank by idle time, and list the jobs that had the most
};

struct UsageReport {
    UsageRequest request;
    TimeZone zone;
    bool is_priced = false;
    std::string currency;
    Message limited_to;  // whose jobs it counts, if others that were asked for are private
    Coverage coverage;
    Usage total;
    std::vector<UsageGroup> rows;
    size_t rows_left_out = 0;  // by `top`
    std::vector<UsageGroup> by_type;
    std::vector<UsageGroup> by_day;
    std::vector<BudgetUse> budgets;
    RunChoice choice;
    std::vector<RunUsage> runs;
    size_t idle_jobs_left_out = 0;
};

UsageReport find_usage(History& history, UsageRequest request, const UsageContext& context,
                       Warnings& warnings);

}  // namespace gpu_report
