// When a pending job will start.
#pragma once

#include "reporter/scheduler/queue/queue.h"

namespace gpu_report {

struct Forecast {
    // From the ledger's past jobs. Four of five starts are meant to fall within it.
    struct Range {
        Time from = 0;
        Time middle = 0;
        Time to = 0;
    };

    std::optional<Range> likely;
    std::optional<Time> slurms_plan;
    std::optional<Time> by_limits;  // if every job ran to its time limit, and no other came
    std::optional<Time> last_task;  // of an array, whose next task the others are for

    // What `likely` was made from, for a job that only waits its turn.
    std::optional<WaitRange> simulated;
    std::optional<Seconds> baseline;

    // The first of the three that is known.
    std::optional<Time> expected() const;
};

// For these ascending places. Unless `always_by_limits`, that is worked out only where nothing else is known.
std::vector<Forecast> forecast_starts(const Queue& queue, LimitIndex& limits, std::span<const size_t> places,
                                      bool always_by_limits = false);

}  // namespace gpu_report
