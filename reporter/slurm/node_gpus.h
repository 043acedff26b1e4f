#pragma once

#include <optional>
#include <string_view>

#include "reporter/model/cluster.h"

namespace gpu_report {

// Sets a node's GPUs from its Gres and GresUsed. What the text leaves open stays unknown: a GPU then has
// no index, or GpuUse::unknown. False if `gres` itself is unreadable.
bool read_node_gpus(std::string_view gres, std::optional<std::string_view> gres_used, Node& node);

std::vector<NodeGres> read_other_gres(std::string_view gres, std::string_view gres_used);

// From the "(S:0-1)" after each type, for the type that has the fewest. 0 if none has that.
int64_t sockets_with_gpus(std::string_view gres);

}  // namespace gpu_report
