#include "reporter/questions/free.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "reporter/questions/names.h"
#include "reporter/support/words.h"

namespace gpu_report {
namespace {

std::string partition_obstacle(const Node& node, const Cluster& cluster, const NodeFilter& filter) {
    std::string obstacle = "in no partition";
    for (const Partition& partition : cluster.partitions) {
        if (filter.wants_partition(partition.name) &&
            std::ranges::count(node.partitions, partition.name) > 0) {
            if (partition.state == "up") {
                return {};
            }
            obstacle = fmt::format("partition {} is {}", partition.name,
                                   partition.state == "drain" ? "draining" : partition.state);
        }
    }
    return obstacle;
}

// Slurm marks a node as reserved only some seconds after its reservation begins, so these are read too.
std::string reservation_obstacle(FreeNode& entry, const Cluster& cluster) {
    for (const Reservation& reservation : cluster.reservations) {
        const auto part = reservation.nodes.find(entry.node->name);
        if (part == reservation.nodes.end() || !reservation.during.overlaps(cluster.time, cluster.time + 1)) {
            continue;
        }
        entry.cpus_free = std::max<int64_t>(entry.cpus_free - part->second * entry.node->cpus_per_core, 0);
        if (part->second == 0 || entry.cpus_free == 0) {
            return (reservation.has_flag("MAINT") ? "in maintenance: " : "reserved: ") + reservation.name;
        }
    }
    return {};
}

std::string obstacle_on(FreeNode& entry, const Cluster& cluster, const NodeFilter& filter) {
    const Node& node = *entry.node;
    if (cluster.is_server) {
        return {};
    }
    if (std::string obstacle = reservation_obstacle(entry, cluster);
        !obstacle.empty() && node.state.condition <= NodeState::Condition::maintenance) {
        return obstacle;
    }
    if (node.state.condition != NodeState::Condition::ready) {
        const bool is_explained =
            !node.reason.empty() && !equals_ignoring_case(node.reason, node.state.obstacle);
        return node.state.obstacle + (is_explained ? ": " + node.reason : "");
    }
    if (std::string obstacle = partition_obstacle(node, cluster, filter); !obstacle.empty()) {
        return obstacle;
    }
    if (!node.owner.empty() && node.owner != cluster.caller.user) {
        return "given to another user alone";
    }
    if (node.cpus_free() == 0 || node.state_text.starts_with("alloc")) {
        return "no CPU left";
    }
    return node.memory_free_mib() == 0 ? "no memory left" : "";
}

}  // namespace

bool NodeFilter::wants_type(const std::string& type) const {
    return is_selected(types, type_name(type));
}

bool NodeFilter::wants_partition(std::string_view partition) const {
    return is_selected(partitions, partition);
}

FreeReport find_free(const Cluster& cluster, const NodeFilter& filter) {
    FreeReport report;
    report.cluster = &cluster;
    const NameSet nodes(filter.nodes);
    std::map<std::string, GpuCounts> by_type;
    for (const Node& node : cluster.nodes) {
        const bool in_partition =
            filter.partitions.empty() || std::ranges::any_of(node.partitions, [&](const auto& name) {
                return filter.wants_partition(name);
            });
        if (!in_partition || !nodes.selects(node.name)) {
            continue;
        }
        FreeNode entry{&node, {}, {}, {}, node.cpus_free()};
        entry.obstacle = obstacle_on(entry, cluster, filter);
        for (const Gpu& gpu : node.gpus) {
            if (filter.wants_type(gpu.type)) {
                const bool is_free = gpu.use == GpuUse::idle && entry.obstacle.empty() && !gpu.is_sick;
                const GpuStatus status = gpu.is_allocated() ? GpuStatus::used
                                         : is_free          ? GpuStatus::free
                                                            : GpuStatus::unavailable;
                entry.gpus.push_back({&gpu, status});
                entry.counts.add(status);
                report.counts.add(status);
                by_type[gpu.type].add(status);
            }
        }
        if (!entry.gpus.empty()) {
            report.nodes.push_back(std::move(entry));
        }
    }
    report.by_type.assign(by_type.begin(), by_type.end());
    return report;
}

std::map<std::string, std::map<std::string, GpuCounts>> counts_by_partition(const FreeReport& report) {
    std::map<std::string, std::map<std::string, GpuCounts>> counts;
    for (const Partition& partition : report.cluster->partitions) {
        for (const FreeNode& node : report.nodes) {
            if (std::ranges::count(node.node->partitions, partition.name) == 0) {
                continue;
            }
            auto& by_type = counts[partition.name];
            for (const auto& [gpu, status] : node.gpus) {
                const bool is_closed = status == GpuStatus::free && partition.state != "up";
                by_type[gpu->type].add(is_closed ? GpuStatus::unavailable : status);
            }
        }
    }
    return counts;
}

void check_filter(const NodeFilter& filter, const std::vector<const Cluster*>& clusters) {
    std::set<std::string> types;
    std::set<std::string> partitions;
    std::vector<std::string> nodes;
    for (const Cluster* cluster : clusters) {
        for (const Node& node : cluster->nodes) {
            nodes.push_back(node.name);
            for (const Gpu& gpu : node.gpus) {
                types.emplace(type_name(gpu.type));
            }
        }
        for (const Partition& partition : cluster->partitions) {
            partitions.insert(partition.name);
        }
    }
    require_known("GPU type", filter.types, {types.begin(), types.end()}, "here");
    require_known("partition", filter.partitions, {partitions.begin(), partitions.end()}, "here");
    require_any_known("GPU node", filter.nodes, nodes, "here");
}

}  // namespace gpu_report
