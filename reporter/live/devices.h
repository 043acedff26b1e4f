// What the plugin has recorded of each node's GPUs.
#pragma once

#include "reporter/live/open_runs.h"

namespace gpu_report {

// Gives the GPUs their UUIDs and memory, and on a node of several types their indices.
void add_devices(const OpenRuns& runs, Cluster& cluster);

}  // namespace gpu_report
