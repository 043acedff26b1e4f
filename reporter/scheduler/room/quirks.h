// Requests that a node has room for, and that Slurm may still refuse or leave waiting.
#pragma once

#include "reporter/scheduler/room/node_room.h"

namespace gpu_report {

// What Slurm does not always do for such a job on a node where it fits. Empty if nothing is known against it.
MessageId quirk_of(const Offer& offer, const Shape& shape, const SlurmConfig& config);

}  // namespace gpu_report
