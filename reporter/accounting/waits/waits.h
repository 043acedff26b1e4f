// How long did jobs wait before they started?
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Nothing stands for the job's size, which is its number of GPUs.
using WaitKey = std::optional<UsageKey>;

struct WaitsRequest {
    Window window;
    UsageFilter filter;
    std::vector<WaitKey> keys;
    std::optional<size_t> top;

    std::vector<UsageKey> usage_keys() const;
};

// Each start of a requeued job counts.
struct WaitFigures {
    int64_t jobs = 0;  // whose wait is known
    int64_t unknown = 0;
    std::optional<double> median;
    std::optional<double> p90;  // the least wait that nine in ten did not exceed
    std::optional<double> longest;

    // Of the waits in all these lists.
    static WaitFigures of(const std::vector<std::span<const uint32_t>>& seconds, int64_t unknown);
};

struct WaitGroup {
    std::vector<std::string> values;  // one for each key; empty is unknown
    std::optional<double> size;
    WaitFigures figures;
};

struct WaitsReport {
    WaitsRequest request;
    WaitFigures total;
    std::vector<WaitGroup> rows;
    size_t rows_left_out = 0;
    Message limited_to;
    Coverage coverage = {};
    std::optional<ForecastScore> forecasts = {};
};

WaitsReport find_waits(History& history, WaitsRequest request, const UsageContext& context);

}  // namespace gpu_report
