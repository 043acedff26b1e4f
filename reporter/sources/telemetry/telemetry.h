#pragma once

#include "reporter/model/cluster.h"
#include "reporter/model/places.h"
#include "reporter/support/error.h"

namespace gpu_report {

// Sets the readings of the nodes' GPUs, within the place's time-out. What cannot be read stays unknown, and
// is a warning.
void read_telemetry(const std::vector<Node*>& nodes, const TelemetryPlace& place, Warnings& warnings);

}  // namespace gpu_report
