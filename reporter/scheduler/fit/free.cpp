#include "reporter/scheduler/fit/free.h"

#include <algorithm>
#include <map>
#include <set>

#include "reporter/model/names.h"
#include "reporter/scheduler/fit/smallest_job.h"
#include "reporter/util/error.h"

namespace gpu_report {
namespace {

// Free for as long as some of its type are left.
GpuStatus take_status(const Gpu& gpu, GpusByType& left) {
    const bool is_free = gpu.use == GpuUse::idle && !gpu.is_sick && left[gpu.type]-- > 0;
    return gpu.is_allocated() ? GpuStatus::used : is_free ? GpuStatus::free : GpuStatus::unavailable;
}

}  // namespace

std::optional<int> FreeNode::index_of(const Gpu& gpu) const {
    const bool is_any =
        gpu.use == GpuUse::idle && !gpu.is_sick && std::ranges::count(partly_free_types, gpu.type) > 0;
    return is_any ? std::nullopt : gpu.index;
}

FreeReport find_free(const Cluster& cluster) {
    Scheduler scheduler(cluster);
    return find_free(scheduler);
}

FreeReport find_free(Scheduler& scheduler, const JobRequest& request) {
    const Cluster& cluster = scheduler.cluster();
    const NodeFilter& filter = request.filter;
    FreeReport report;
    report.cluster = &cluster;
    const NameSet nodes(filter.nodes);
    for (const Node& node : cluster.nodes) {
        const bool in_partition =
            filter.partitions.empty() || std::ranges::any_of(node.partitions, [&](const auto& name) {
                return filter.wants_partition(name);
            });
        if (in_partition && nodes.selects(node.name) &&
            std::ranges::any_of(node.gpus, [&](const Gpu& gpu) { return filter.wants_type(gpu.type); })) {
            report.nodes.push_back({&node, {}, {}, {}, node.cpus_free()});
        }
    }
    const std::vector<GpusByType> free = try_smallest_job(scheduler, request, report);
    std::map<std::string, GpuCounts> by_type;
    for (size_t place = 0; place < free.size(); ++place) {
        FreeNode& entry = report.nodes[place];
        GpusByType left = free[place];
        for (const Gpu& gpu : entry.node->gpus) {
            if (filter.wants_type(gpu.type)) {
                const GpuStatus status = take_status(gpu, left);
                entry.gpus.push_back({&gpu, status});
                entry.counts.add(status);
                report.counts.add(status);
                by_type[gpu.type].add(status);
            }
        }
        for (const auto& [type, count] : free[place]) {
            if (count > 0 && left[type] < 0) {
                entry.partly_free_types.push_back(type);
            }
        }
    }
    report.by_type.assign(by_type.begin(), by_type.end());
    return report;
}

std::map<std::string, std::map<std::string, GpuCounts>> counts_by_partition(const FreeReport& report) {
    std::map<std::string, std::map<std::string, GpuCounts>> counts;
    for (const Partition& partition : report.cluster->partitions) {
        for (const FreeNode& node : report.nodes) {
            if (!node.node->is_in(partition.name)) {
                continue;
            }
            auto& by_type = counts[partition.name];
            const auto own = std::ranges::find_if(
                node.free_by_partition, [&](const auto& entry) { return entry.first == &partition; });
            GpusByType left = own == node.free_by_partition.end() ? GpusByType{} : own->second;
            for (const FreeGpu& entry : node.gpus) {
                const Gpu& gpu = *entry.gpu;
                by_type[gpu.type].add(take_status(gpu, left));
            }
        }
    }
    return counts;
}

std::function<bool(const QueuedJob&)> job_selector(const Queue& queue, const NodeFilter& filter) {
    const NameSet nodes(filter.nodes);
    std::vector<bool> is_selected_by_number;
    for (const Candidates& candidates : queue.all_candidates()) {
        const auto wants_type = [&](const std::string& type) { return filter.wants_type(type); };
        const auto wants_node = [&](size_t node) { return nodes.selects(queue.cluster().nodes[node].name); };
        is_selected_by_number.push_back(
            (filter.types.empty() || (!candidates.type.empty() && wants_type(candidates.type)) ||
             std::ranges::any_of(candidates.types, wants_type)) &&
            (filter.nodes.empty() || std::ranges::any_of(candidates.node_list, wants_node)));
    }
    return [by_number = std::move(is_selected_by_number),
            partitions = filter.partitions](const QueuedJob& entry) {
        const auto is_wanted = [&](std::string_view name) { return is_selected(partitions, name); };
        return by_number[entry.candidates->number] &&
               (partitions.empty() || std::ranges::any_of(split_list(entry.job->info.partition), is_wanted));
    };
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
    require_known("partition_4"_msg, filter.partitions, {partitions.begin(), partitions.end()},
                  NameScope::here);
    try {
        require_known("gpu_type"_msg, filter.types, {types.begin(), types.end()}, NameScope::here);
        require_any_known("gpu_node"_msg, filter.nodes, nodes, NameScope::here);
    } catch (const InputError& error) {
        const auto hiding =
            std::ranges::find_if(clusters, [](const Cluster* c) { return !c->hidden_nodes.empty(); });
        if (hiding == clusters.end()) {
            throw;
        }
        throw InputError(joined({error.message(), "but_note"_msg(hidden_nodes_text(**hiding))}, " "));
    }
}

}  // namespace gpu_report
