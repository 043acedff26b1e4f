// Requests that a node has room for, and that Slurm may still refuse or leave waiting.
#pragma once

#include "reporter/scheduler/room/node_room.h"

namespace gpu_report {

// What Slurm does not always do for such a job on a node where it fits. Empty if nothing is known against it.
MessageId quirk_of(const Offer& offer, const Shape& shape, const SlurmConfig& config);

// How many times its GPUs Slurm may give the job on this node. That is 1 for nearly all jobs.
double gpu_surplus(const Offer& offer, const Shape& shape, const SlurmConfig& config);

}  // namespace gpu_report
