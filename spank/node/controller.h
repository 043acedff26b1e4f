#pragma once

#include <chrono>

#include "spank/node/layout.h"
#include "spank/record/record.h"

namespace gpu_report::spank {

// Adds to a start or end record what slurmctld knows of the job: its name, array and het ids, Slurm's
// view of the run and, while the job holds them, its exact GPUs on the node. False if the controller gave
// no answer in time, which is normal; the record is then unchanged.
bool look_up(Record& record, const Layout& layout, std::chrono::milliseconds limit);

}  // namespace gpu_report::spank
