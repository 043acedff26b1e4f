// How much GPU memory did jobs need?
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"

namespace gpu_report {

// The sizes in which cards are sold, in GiB.
constexpr auto k_card_sizes = std::to_array<int64_t>({8, 16, 24, 32, 40, 48, 80, 96, 141, 192});

// A run goes by the peak of its fullest GPU.
struct MemoryNeed {
    struct Class {
        std::optional<int64_t> most_gib;  // absent for all that is above the largest card
        int64_t runs = 0;
        double gpu_seconds = 0;
        double share_that_fits = 0;  // of the measured GPU time, with the classes below
    };

    std::vector<Class> classes;  // up to the last that has a run
    std::optional<double> measured_share;
};

MemoryNeed find_memory_need(History& history, const UsageFilter& filter, Window window,
                            const UsageContext& context);

}  // namespace gpu_report
