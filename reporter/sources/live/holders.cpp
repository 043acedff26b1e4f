#include "reporter/sources/live/holders.h"

#include <algorithm>

#include "reporter/model/merge/merge.h"
#include "reporter/sources/ledger/ledger.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Shards have several holders, so there can always be one more.
bool lacks_a_holder(const Gpu& gpu) {
    return gpu.index && (gpu.use == GpuUse::shared || (gpu.use == GpuUse::whole && gpu.holders.empty()));
}

bool is_current_run(const Run& run, const Job& job) {
    return is_open(run.ending) && run.job.cluster == job.info.cluster && run.job.user == job.info.user &&
           run.start && job.start && *run.start >= *job.start - k_clock_tolerance &&
           (run.start == job.start || run.start >= job.submit);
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
        if (cluster.jobs[job].state == "COMPLETING" || cluster.jobs[job].is_waiting()) {
            continue;
        }
        for (const std::string& name :
             expand_hostlist(cluster.jobs[job].nodes).value_or(std::vector<std::string>{})) {
            if (const auto node = m_nodes.find(name); node != m_nodes.end()) {
                m_open[job].insert(node->second);
            }
        }
    }
}

void Holders::attach(size_t job, const std::string& node_name, const std::vector<HeldGpu>& gpus) {
    const auto node = m_nodes.find(node_name);
    if (node == m_nodes.end() || m_open[job].erase(node->second) == 0) {
        return;
    }
    for (const HeldGpu& held : gpus) {
        const auto gpu = std::ranges::find(node->second->gpus, held.index, &Gpu::index);
        if (gpu != node->second->gpus.end() && lacks_a_holder(*gpu)) {
            gpu->holders.push_back(job);
        }
    }
}

void Holders::take_from_ledger(const std::string& state_dir, Warnings& warnings) {
    LedgerOptions options;
    options.since = current_time();
    for (size_t job = 0; job < m_open.size(); ++job) {
        if (!m_open[job].empty()) {
            options.since = std::min(options.since, m_cluster.jobs[job].start.value_or(options.since));
        }
    }
    std::map<std::pair<size_t, std::string>, std::vector<HeldGpu>> found;
    try {
        with_ledger(state_dir, options, [&](Ledger& ledger) {
            found.clear();
            for (size_t job = 0; job < m_open.size(); ++job) {
                const auto runs = m_open[job].empty()
                                      ? std::vector<Run>{}
                                      : merge_records(ledger.records_of(m_cluster.jobs[job].info.id));
                for (const Run& run : runs) {
                    for (const Holding& holding : run.holdings) {
                        if (holding.exact && is_open(holding.ending) &&
                            is_current_run(run, m_cluster.jobs[job])) {
                            std::ranges::copy(holding.devices,
                                              std::back_inserter(found[{job, holding.node}]));
                        }
                    }
                }
            }
            ledger.add_warnings(warnings);
        });
    } catch (const std::runtime_error& error) {
        warnings.push_back(std::string("answering without the ledger: ") + error.what());
        return;
    }
    for (const auto& [place, gpus] : found) {
        attach(place.first, place.second, gpus);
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
                attach(job, node, *gpus);
            }
        }
    }
}

bool Holders::are_incomplete() const {
    return std::ranges::any_of(m_open, [](const std::set<Node*>& nodes) {
        return std::ranges::any_of(
            nodes, [](const Node* node) { return std::ranges::any_of(node->gpus, lacks_a_holder); });
    });
}

}  // namespace gpu_report
