// The values that only some usage rows have. The index stores a column only in the blocks of rows that have a
// value in it.
#pragma once

#include <array>

#include "reporter/model/run.h"

namespace gpu_report {

struct HoldingColumn {
    const char* name;
    std::optional<double> (*value_of)(const Run& run, const Holding& holding);
};

// What is told of a run as a whole stands on the holdings with which it began.
inline std::optional<double> at_start(std::optional<Seconds> value, const Run& run, const Holding& holding) {
    return value && holding.start == run.start ? std::optional(static_cast<double>(*value)) : std::nullopt;
}

inline constexpr auto k_holding_columns = std::to_array<HoldingColumn>({
    {"suspended_seconds",
     [](const Run&, const Holding& holding) {
         return holding.suspended > 0 ? std::optional(static_cast<double>(holding.suspended)) : std::nullopt;
     }},
    {"wait_seconds",
     [](const Run& run, const Holding& holding) { return at_start(run.wait(), run, holding); }},
    {"time_limit",
     [](const Run& run, const Holding& holding) { return at_start(run.time_limit, run, holding); }},
    {"memory_mib", [](const Run&, const Holding& holding) { return holding.memory_mib; }},
    {"billing", [](const Run&, const Holding& holding) { return holding.billing; }},
});

// The columns of holdings come first, and then one for each measured figure.
constexpr size_t k_column_count = k_holding_columns.size() + k_figures.size();
constexpr size_t k_suspended_column = 0;
constexpr size_t k_wait_column = 1;
constexpr size_t k_time_limit_column = 2;
constexpr size_t k_memory_column = 3;
constexpr size_t k_billing_column = 4;

constexpr size_t column_of_figure(size_t figure) {
    return k_holding_columns.size() + figure;
}

constexpr std::string_view name_of_column(size_t column) {
    return column < k_holding_columns.size() ? k_holding_columns.at(column).name
                                             : k_figures.at(column - k_holding_columns.size()).name;
}

static_assert(k_column_count <= 32, "the index has one bit for each column");

}  // namespace gpu_report
