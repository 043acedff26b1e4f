// Every fault that the checker has found, in STATE/faults/CLUSTER/NODE.json.
#pragma once

#include "reporter/gpu/health_store.h"

namespace gpu_report {

// Brings the nodes' histories up to what is known of them now. Throws std::runtime_error.
void record_faults(const std::string& state_dir, const std::string& cluster, const HealthByNode& nodes,
                   Time now);

// Of all clusters. A damaged file is a warning.
std::vector<FaultEpisode> read_fault_history(const std::string& state_dir,
                                             const std::vector<std::string>& nodes, Warnings& warnings);

}  // namespace gpu_report
