// For how long a run's GPUs have been idle.
#pragma once

#include <map>

#include "reporter/model/history.h"
#include "reporter/model/run.h"

namespace gpu_report {

// By cluster and id.
using RunsGoingOn = std::map<std::pair<std::string, JobId>, Run>;

RunsGoingOn runs_going_on(History& history, std::vector<JobId> ids);

struct GpuIdleness {
    std::string node;
    HeldGpu gpu;
    std::optional<Time> last_reading = {};
    // Up to that reading. Every second of it was measured.
    std::optional<Window> idle = {};
    std::optional<Stall> stall = {};

    bool is_read_since(Time time) const { return last_reading >= time; }
};

// Of the GPUs that the run held last, as far as it is known which those are.
std::vector<GpuIdleness> idleness_of(const Run& run);

// The time in which all of them were idle.
std::optional<Window> common_idle_time(const std::vector<GpuIdleness>& gpus);

// As far as the ledger knows it. Slurm keeps only the total.
Seconds suspended_time(const Run& run);

}  // namespace gpu_report
