#include "reporter/scheduler/room/load.h"

#include <algorithm>

#include "spank/record/hostlist.h"

namespace gpu_report {

namespace {

// Where it was not read who holds which GPU, a job's own count tells how many it leaves, if not always of
// which type.
void free_gpus_without_holders(std::span<const Tenant> tenants, const Loads::JobTest& has_left,
                               const Cluster& cluster, Load& load) {
    GpusByType nameless;
    for (const Gpu& gpu : load.node->gpus) {
        if (gpu.use != GpuUse::idle && gpu.holders.empty() &&
            (gpu.use == GpuUse::whole || load.has_emptied)) {
            ++nameless[gpu.type];
        }
    }
    for (auto& [type, count] : nameless) {
        int64_t left = load.has_emptied ? count : 0;
        for (const Tenant& tenant : tenants) {
            const auto holds = [&](const Gpu& gpu) {
                return std::ranges::count(gpu.holders,
                                          static_cast<size_t>(tenant.job - cluster.jobs.data())) > 0;
            };
            if (has_left(*tenant.job) && std::ranges::none_of(load.node->gpus, holds)) {
                for (const GpuAmount& amount : tenant.job->request.gpus) {
                    const bool is_of_type =
                        amount.type == type || (amount.type.empty() && nameless.size() == 1);
                    left += is_of_type ? static_cast<int64_t>(amount.count) / tenant.nodes : 0;
                }
            }
        }
        if (left > 0) {
            load.idle_gpus[type] += std::min(left, count);
        }
    }
}

}  // namespace

int64_t Load::jobs_on(int core, const Partition* partition) const {
    return std::ranges::count_if(tenants, [&](const Tenant& tenant) {
        return (partition == nullptr || tenant.job->info.partition == partition->name) &&
               std::ranges::binary_search(tenant.cores, core);
    });
}

Loads::Loads(const Cluster& cluster) : m_cluster(cluster) {
    for (const Job& job : cluster.jobs) {
        std::vector<std::string> nodes = hosts_in(job.is_waiting() || job.is_over() ? "" : job.nodes);
        const auto count = std::ssize(nodes);
        for (std::string& node : nodes) {
            const auto cores = job.cores.find(node);
            m_tenants[std::move(node)].push_back(
                {&job, job.allocation.cpus.value_or(0) / count,
                 static_cast<double>(job.allocation.memory_mib.value_or(0)) / static_cast<double>(count),
                 cores == job.cores.end() ? std::span<const int>() : cores->second, count});
        }
    }
}

std::span<const Tenant> Loads::tenants_of(const Node& node) const {
    const auto tenants = m_tenants.find(node.name);
    return tenants == m_tenants.end() ? std::span<const Tenant>() : tenants->second;
}

Load Loads::on(const Node& node, const JobTest& has_left) const {
    const auto is_gone = [&](const Job* job) { return has_left && has_left(*job); };
    Load load;
    load.node = &node;
    load.idle_cpus =
        node.state_text.starts_with("alloc") && node.memory_free_mib() > 0 ? 0 : node.cpus_free();
    load.idle_memory_mib = static_cast<double>(node.memory_free_mib());
    const bool is_private = m_cluster.config.jobs_are_private;
    const auto tenants = tenants_of(node);
    double seen_memory_mib = 0;
    for (Tenant tenant : tenants) {
        const bool has_cores = tenant.job->state != "SUSPENDED" && tenant.job->state != "COMPLETING";
        tenant.cpus = tenant.cores.empty() ? tenant.cpus : std::ssize(tenant.cores) * node.cpus_per_core;
        seen_memory_mib += tenant.memory_mib;
        if (is_gone(tenant.job)) {
            load.idle_cpus = std::min(load.idle_cpus + (has_cores ? tenant.cpus : 0), node.cpus);
            load.idle_memory_mib += tenant.memory_mib;
        } else if (has_cores) {
            load.tenants.push_back(tenant);
        }
    }
    load.has_emptied = !tenants.empty() && !is_private && std::ranges::all_of(tenants, is_gone, &Tenant::job);
    if (load.has_emptied) {
        load.idle_cpus = node.cpus;
        load.idle_memory_mib = static_cast<double>(node.memory_mib);
    }
    load.unseen_cpus = load.unplaced_cpus = node.cpus - load.idle_cpus;
    for (const Tenant& tenant : load.tenants) {
        load.unseen_cpus -= std::min(tenant.cpus, load.unseen_cpus);
        load.unplaced_cpus -= tenant.cores.empty() ? 0 : std::min(tenant.cpus, load.unplaced_cpus);
    }
    // Where jobs share cores, only its memory may tell of a private one.
    load.has_unseen_jobs =
        load.unseen_cpus > 0 ||
        (is_private && seen_memory_mib + 1 < static_cast<double>(node.memory_allocated_mib));
    const auto has_ended = [&](size_t job) { return is_gone(&m_cluster.jobs[job]); };
    for (const Gpu& gpu : node.gpus) {
        if (gpu.use == GpuUse::idle ||
            (!gpu.holders.empty() && std::ranges::all_of(gpu.holders, has_ended))) {
            ++load.idle_gpus[gpu.type];
        }
    }
    if (has_left) {
        free_gpus_without_holders(tenants, has_left, m_cluster, load);
    }
    return load;
}

}  // namespace gpu_report
