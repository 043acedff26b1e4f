// Plays the queue through as Slurm's backfill scheduler would, with no further jobs arriving.
#pragma once

#include "reporter/scheduler/forecast/workload.h"

namespace gpu_report {

struct SimulationRun {
    // Each job runs for a time drawn from its user's past. Without a seed, it runs to its time limit.
    std::optional<uint32_t> seed;
    size_t tasks = 0;  // how many of the pending ones take part
    int64_t most_steps = 0;
};

struct SimulatedStarts {
    std::vector<std::optional<Time>> starts;  // nothing for a task that had not started by the end
    int64_t steps = 0;
};

// It ends as soon as the `wanted` tasks have started.
SimulatedStarts simulate(const Workload& workload, const SimulationRun& run, std::span<const size_t> wanted);

}  // namespace gpu_report
