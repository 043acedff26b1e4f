#include "reporter/scheduler/allocation/own_nodes.h"

#include <algorithm>
#include <set>

#include "reporter/model/names.h"
#include "spank/record/hostlist.h"

namespace gpu_report {

std::optional<OwnNodes> find_own_nodes(const Cluster& cluster, const std::vector<std::string>& accounts) {
    const auto is_of_group = [&](const std::string& account) {
        return is_among(accounts, account) ||
               (cluster.limits && any_among(cluster.limits->lineage(account), accounts));
    };
    OwnNodes own{cluster.name, {}, {}};
    std::set<std::string> names;
    for (const Partition& partition : cluster.partitions) {
        if (!partition.allow_accounts.empty() && std::ranges::all_of(partition.allow_accounts, is_of_group)) {
            own.partitions.push_back(partition.name);
            std::ranges::move(hosts_in(partition.nodes), std::inserter(names, names.end()));
        }
    }
    for (const Node& node : cluster.nodes) {
        if (names.contains(node.name) && !node.gpus.empty()) {
            own.nodes.push_back(node.name);
        }
    }
    return own.nodes.empty() ? std::nullopt : std::optional(std::move(own));
}

}  // namespace gpu_report
