#pragma once

#include "reporter/model/cluster.h"

namespace gpu_report {

// The nodes of the partitions that only a group may use.
struct OwnNodes {
    std::string cluster;
    std::vector<std::string> partitions;
    std::vector<std::string> nodes;  // those with GPUs
};

// The group is these accounts and all below them. Nothing if it has no such node.
std::optional<OwnNodes> find_own_nodes(const Cluster& cluster, const std::vector<std::string>& accounts);

}  // namespace gpu_report
