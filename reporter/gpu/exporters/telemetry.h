#pragma once

#include "reporter/gpu/vendor.h"
#include "reporter/model/cluster.h"
#include "reporter/model/endpoints.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Why each node has no readings; empty if it has.
using NodeProblems = std::vector<Message>;

// Sets the readings of the nodes' GPUs, within the place's time-out. What cannot be read stays unknown.
NodeProblems read_telemetry(const std::vector<Node*>& nodes, const TelemetryPlace& place,
                            const GpuVendors& vendors = gpu_vendors());
void warn_of_missing_telemetry(const std::vector<Node*>& nodes, const NodeProblems& problems,
                               Warnings& warnings);

// The programs that give readings.
Message exporter_names(const GpuVendors& vendors = gpu_vendors());

}  // namespace gpu_report
