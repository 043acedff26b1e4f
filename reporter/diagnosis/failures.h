// What do failures cost, and where do they come from?
#pragma once

#include "reporter/diagnosis/suspects.h"

namespace gpu_report {

struct FailuresRequest {
    Window window;
    UsageFilter filter;
    std::vector<UsageKey> keys;
    std::optional<size_t> top;
    bool with_suspects = true;
};

// A job that ran several times counts under the cause of each run.
struct UsageByCause {
    UsageGroup group;  // its usage is not filled in
    std::array<GpuTime, k_cause_names.size()> causes = {};

    const GpuTime& of(Cause cause) const { return causes.at(static_cast<size_t>(cause)); }
    double gpu_seconds() const;
    // Of the runs that ended, and neither completed nor were cancelled.
    double lost_gpu_seconds() const;
};

// Of the runs of one size.
struct Interruptions {
    int64_t runs = 0;
    Seconds time = 0;
    int64_t count = 0;  // by a fault of a GPU or the failure of a node

    std::optional<double> mean_hours_between() const;
};

struct FailuresReport {
    FailuresRequest request;
    UsageByCause total = {};
    std::vector<UsageByCause> rows = {};  // the most lost first
    size_t rows_left_out = 0;
    std::map<int64_t, Interruptions> by_size = {};      // up to so many GPUs, a power of two
    std::optional<std::vector<Suspect>> suspects = {};  // only for a viewer who may see all jobs and nodes
    Coverage coverage = {};
    Message limited_to = {};
};

FailuresReport find_failures(History& history, FailuresRequest request, const UsageContext& context,
                             Warnings& warnings);

}  // namespace gpu_report
