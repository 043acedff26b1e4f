// Whether some of the nodes that have room add up to the job, within its limits.
#pragma once

#include "reporter/scheduler/limits/limit_check.h"
#include "reporter/scheduler/room/node_room.h"

namespace gpu_report {

using Offers = std::vector<const Offer*>;

struct Placement {
    // Those that it can have. None if they are too few, or a limit is breached.
    Offers usable = {};
    // The others must be excluded, since Slurm could choose them and then fail.
    bool needs_exclusions = false;
    // What Slurm does if they are not. Nothing if that depends on how it breaks a tie.
    std::optional<bool> starts_without_exclusions = true;

    // If there are enough nodes:
    int64_t node_count = 0;
    LimitRequest request = {};
    std::vector<Breach> breaches = {};
};

// The offers must fit. Without `limits`, none count.
Placement place(const Shape& shape, const Offers& offers, LimitIndex* limits, const Cluster& cluster);

JobOwner owner_of(const Shape& shape);

}  // namespace gpu_report
