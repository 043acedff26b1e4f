#include "reporter/model/idle_time.h"

#include <algorithm>

#include "reporter/model/coverage.h"

namespace gpu_report {

RunsGoingOn runs_going_on(History& history, std::vector<JobId> ids) {
    RunsGoingOn found;
    history.read_runs(distinct(std::move(ids)), [&](const std::vector<Run>& runs) {
        for (const Run& run : runs) {
            if (is_open(run.ending)) {
                found[{run.job.cluster, run.job.id}] = run;
            }
        }
    });
    return found;
}

std::vector<GpuIdleness> idleness_of(const Run& run) {
    std::vector<GpuIdleness> gpus;
    for (const Holding& holding : run.holdings) {
        const auto is_later = [&](const Holding& other) {
            return other.start >= holding.end && other.start > holding.start;
        };
        if (is_open(run.ending) ? !is_open(holding.ending) : std::ranges::any_of(run.holdings, is_later)) {
            continue;
        }
        for (const HeldGpu& gpu : holding.devices) {
            GpuIdleness& found = gpus.emplace_back(GpuIdleness{holding.node, gpu});
            const Measure* last = nullptr;
            for (const Measure& measure : holding.measures) {
                if (measure.index == gpu.index &&
                    (measure.figures[k_utilisation] || measure.figures[k_card_time])) {
                    last = last == nullptr || measure.end > last->end ? &measure : last;
                }
            }
            if (last != nullptr && (last->figures[k_utilisation] || last->idle_since)) {
                found.last_reading = last->end;
                found.stall = last->stall;
                if (const auto since = last->idle_since) {
                    found.idle = {std::max(*since, holding.start), last->end};
                }
            }
        }
    }
    return gpus;
}

std::optional<Window> common_idle_time(const std::vector<GpuIdleness>& gpus) {
    Window common{0, k_max_time};
    for (const GpuIdleness& gpu : gpus) {
        common = clipped(common, gpu.idle.value_or(Window{0, 0}));
    }
    return gpus.empty() || common.length() <= 0 ? std::nullopt : std::optional(common);
}

Seconds suspended_time(const Run& run) {
    Seconds most = 0;
    std::ranges::for_each(run.holdings,
                          [&](const Holding& holding) { most = std::max(most, holding.suspended); });
    return most;
}

}  // namespace gpu_report
