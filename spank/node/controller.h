#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "spank/node/layout.h"
#include "spank/record/record.h"

namespace gpu_report::spank {

// Adds to a start or end record what slurmctld knows of the job: its name, array and het ids, Slurm's
// view of the run and, while the job holds them, its exact GPUs on the node. False if the controller gave
// no answer in time, which is normal; the record is then unchanged.
bool look_up(Record& record, const Layout& layout, std::chrono::milliseconds limit);

// The layout of a dynamic node, by the Gres that it registered. Nothing if the controller gave no answer in
// time.
std::optional<Layout> look_up_layout(const std::string& node, const Layout& configured,
                                     std::chrono::milliseconds limit);

// For an epilog: the state in which a requeued run ended. Empty if the controller does not tell.
std::string look_up_requeue(const Record& end, std::chrono::milliseconds limit);

}  // namespace gpu_report::spank
