// What the plugin has recorded of each node's GPUs.
#pragma once

#include "reporter/live/open_runs.h"

namespace gpu_report {

// Gives the GPUs their UUIDs and memory, and on a node of several types their indices.
void add_devices(const OpenRuns& runs, Cluster& cluster);

// For a snapshot: a line for each node of several types whose indices are known, with the type of each.
std::string layouts_text(const Cluster& cluster);
void add_layouts(std::string_view text, Cluster& cluster);

}  // namespace gpu_report
