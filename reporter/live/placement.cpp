#include "reporter/live/placement.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

bool depends_on_its_jobs(const Partition& partition, const Node& node, bool for_fit) {
    const auto is_reached = [&](std::optional<int64_t> limit) {
        return limit && *limit < node.cpus && (for_fit || node.cpus_allocated + node.cpus_per_core > *limit);
    };
    const bool has_neighbours = node.partitions.size() > 1;
    return is_reached(partition.max_cpus_per_node) || partition.max_cpus_per_socket ||
           (partition.one_user_a_node && node.owner.empty()) ||
           (has_neighbours &&
            (partition.jobs_per_core > 1 || partition.forces_sharing || partition.whole_blocks)) ||
           (partition.forces_sharing && (for_fit || node.cpus_free() == 0));
}

Resources total_of(const std::vector<Node>& nodes, const Partition* partition) {
    Resources total;
    for (const Node& node : nodes) {
        if (partition == nullptr || node.is_in(partition->name)) {
            total["node"] += 1;
            total["cpu"] += static_cast<double>(node.cpus);
            total["mem"] += static_cast<double>(node.memory_mib);
            for (auto gpu = node.gpus.begin(); gpu != node.gpus.end();) {
                const auto next =
                    std::find_if(gpu, node.gpus.end(), [&](const Gpu& g) { return g.type != gpu->type; });
                total["gres/gpu"] += static_cast<double>(next - gpu);
                total["gres/gpu:" + gpu->type] += static_cast<double>(next - gpu);
                gpu = next;
            }
        }
    }
    return total;
}

std::unordered_map<std::string_view, Node*> nodes_by_name(Cluster& cluster) {
    std::unordered_map<std::string_view, Node*> nodes;
    for (Node& node : cluster.nodes) {
        nodes.emplace(node.name, &node);
    }
    return nodes;
}

}  // namespace

bool needs_job_cores(const Cluster& cluster, bool for_fit) {
    return std::ranges::any_of(cluster.nodes, [&](const Node& node) {
        const auto has_part = [&](const Reservation& reservation) {
            const auto part = reservation.nodes.find(node.name);
            return part != reservation.nodes.end() && part->second > 0 &&
                   (for_fit || reservation.is_active(cluster.time));
        };
        const auto depends = [&](const Partition& partition) {
            return depends_on_its_jobs(partition, node, for_fit) && node.is_in(partition.name);
        };
        return node.cpus_allocated > 0 && node.has_idle_gpu() &&
               (std::ranges::any_of(cluster.reservations, has_part) ||
                std::ranges::any_of(cluster.partitions, depends));
    });
}

void add_job_cores(const std::map<JobId, JobDetail>& details, Cluster& cluster) {
    const auto nodes = nodes_by_name(cluster);
    for (Job& job : cluster.jobs) {
        const auto found = details.find(job.info.id);
        if (found == details.end() || job.is_waiting()) {
            continue;
        }
        const JobDetail& detail = found->second;
        job.info.partition = detail.partition;
        job.reservation = detail.reservation;
        job.shares_cores = detail.shares_cores;
        for (const auto& [name, threads] : detail.cpu_ids_by_node) {
            if (const auto node = nodes.find(name); node != nodes.end()) {
                std::set<int> cores;
                for (const int thread : parse_indices(threads).value_or(std::vector<int>{})) {
                    cores.insert(static_cast<int>(thread / node->second->threads_per_core));
                }
                if (!cores.empty()) {
                    job.cores[name].assign(cores.begin(), cores.end());
                }
            }
        }
    }
}

bool needs_associations(const Cluster& cluster) {
    return (cluster.goes_by_associations() && !cluster.is_admin(cluster.caller.user)) ||
           std::ranges::any_of(cluster.nodes, [&](const Node& node) {
               const auto goes_by_them = [&](const Reservation& reservation) {
                   return (!reservation.accounts.empty() || !reservation.qos.empty()) &&
                          reservation.is_active(cluster.time) && reservation.nodes.contains(node.name);
               };
               return node.has_idle_gpu() &&
                      ((cluster.config.mcs.plugin == "account" && !node.mcs_label.empty()) ||
                       std::ranges::any_of(cluster.reservations, goes_by_them));
           });
}

void add_totals(Cluster& cluster) {
    cluster.resources = total_of(cluster.nodes, nullptr);
}

// Until Slurm has saved a new reservation, only its CoreCnt tells that it has less than whole nodes.
void add_unlisted_cores(Cluster& cluster) {
    for (Reservation& reservation : cluster.reservations) {
        if (!cluster.config.lists_cores_late || !reservation.cores.empty() || reservation.core_count <= 0) {
            continue;
        }
        int64_t all = 0;
        for (const Node& node : cluster.nodes) {
            all += reservation.nodes.contains(node.name) ? node.cpus / node.cpus_per_core : 0;
        }
        if (const auto count = std::ssize(reservation.nodes); reservation.core_count < all) {
            for (auto& [name, cores] : reservation.nodes) {
                cores = (reservation.core_count + count - 1) / count;
            }
            if (count > 1) {
                reservation.caveats.push_back({"cores_slurm_does_not_list"_msg});
            }
        }
    }
}

void add_hidden_nodes(Cluster& cluster) {
    if (!cluster.config.hides_cloud_nodes) {
        return;
    }
    const auto listed = nodes_by_name(cluster);
    std::set<std::string> hidden;
    for (const Partition& partition : cluster.partitions) {
        Resources all = partition.resources;
        if (cluster.config.tracks_gpus && !all.empty() &&
            all["gres/gpu"] <= total_of(cluster.nodes, &partition)["gres/gpu"]) {
            continue;
        }
        std::ranges::copy_if(hosts_in(partition.nodes), std::inserter(hidden, hidden.end()),
                             [&](const std::string& name) { return !listed.contains(name); });
    }
    cluster.hidden_nodes = compress_hostlist({hidden.begin(), hidden.end()});
}

void add_fabrics(const std::vector<std::vector<std::string>>& fabrics, Cluster& cluster) {
    const auto nodes = nodes_by_name(cluster);
    for (size_t number = 0; number < fabrics.size(); ++number) {
        for (const std::string& name : fabrics[number]) {
            if (const auto node = nodes.find(name); node != nodes.end() && node->second->fabric == 0) {
                node->second->fabric = static_cast<int64_t>(number) + 1;
            }
        }
    }
}

void add_blocks(const std::vector<std::vector<std::string>>& blocks, Cluster& cluster) {
    if (blocks.empty() && !cluster.config.has_blocks) {
        for (Node& node : cluster.nodes) {
            node.block_is_in_use = false;
        }
    }
    const auto nodes = nodes_by_name(cluster);
    for (const std::vector<std::string>& names : blocks) {
        std::vector<Node*> block;
        for (const std::string& name : names) {
            if (const auto node = nodes.find(name); node != nodes.end()) {
                block.push_back(node->second);
            }
        }
        const bool is_in_use =
            std::ranges::any_of(block, [](const Node* node) { return node->cpus_allocated > 0; });
        const std::string hostlist = compress_hostlist(names);
        for (Node* node : block) {
            node->block_is_in_use = is_in_use || node->block_is_in_use.value_or(false);
            node->block = hostlist;
        }
    }
}

}  // namespace gpu_report
