#include "reporter/live/holders.h"

#include <algorithm>

#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Shards have several holders, so there can always be one more.
bool lacks_a_holder(const Gpu& gpu) {
    return gpu.index && (gpu.use == GpuUse::shared || (gpu.use == GpuUse::whole && gpu.holders.empty()));
}

}  // namespace

Holders::Holders(Cluster& cluster) : m_cluster(cluster), m_open(cluster.jobs.size()) {
    for (Node& node : cluster.nodes) {
        if (std::ranges::any_of(node.gpus, &Gpu::is_allocated)) {
            m_nodes[node.name] = &node;
        }
    }
    for (size_t job = 0; job < cluster.jobs.size(); ++job) {
        // A completing job has given its GPUs back.
        if (cluster.jobs[job].state == "COMPLETING" || cluster.jobs[job].is_waiting() ||
            cluster.jobs[job].is_over()) {
            continue;
        }
        for (const std::string& name : hosts_in(cluster.jobs[job].nodes)) {
            if (const auto node = m_nodes.find(name); node != m_nodes.end()) {
                m_open[job].push_back(node->second);
            }
        }
    }
}

void Holders::attach(size_t job, const std::string& node_name, const std::vector<int>& indices) {
    const auto node = m_nodes.find(node_name);
    if (node == m_nodes.end() || std::erase(m_open[job], node->second) == 0) {
        return;
    }
    for (const int index : indices) {
        const auto gpu = std::ranges::find(node->second->gpus, index, &Gpu::index);
        if (gpu != node->second->gpus.end() && lacks_a_holder(*gpu)) {
            gpu->holders.push_back(job);
        }
    }
}

void Holders::take_from(const OpenRuns& runs) {
    for (const OpenRuns::Place& place : runs.places) {
        if (const Job* job = place.job_in(m_cluster)) {
            attach(static_cast<size_t>(job - m_cluster.jobs.data()), place.node, place.indices);
        }
    }
}

void Holders::take_from(const std::map<JobId, JobDetail>& details) {
    for (size_t job = 0; job < m_open.size(); ++job) {
        const auto detail = details.find(m_cluster.jobs[job].info.id);
        if (detail == details.end()) {
            continue;
        }
        for (const auto& [node, gres] : detail->second.gres_by_node) {
            if (const auto gpus = held_gpus(gres, [](int) { return std::nullopt; })) {
                std::vector<int> indices;
                std::ranges::transform(*gpus, std::back_inserter(indices), &HeldGpu::index);
                attach(job, node, indices);
            }
        }
    }
}

bool Holders::are_incomplete() const {
    return std::ranges::any_of(m_open, [](const std::vector<Node*>& nodes) {
        return std::ranges::any_of(
            nodes, [](const Node* node) { return std::ranges::any_of(node->gpus, lacks_a_holder); });
    });
}

}  // namespace gpu_report
