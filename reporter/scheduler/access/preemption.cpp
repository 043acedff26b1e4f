#include "reporter/scheduler/access/preemption.h"

#include <algorithm>

#include "reporter/model/names.h"

namespace gpu_report {
namespace {

const Qos* find_qos(std::string_view name, const Cluster& cluster) {
    return cluster.limits ? cluster.limits->find_qos(name) : nullptr;
}

bool has_mode(const Qos* qos, const Partition& partition, const SlurmConfig& config, const char* word) {
    const std::string& own = !config.preempts_by_qos ? partition.preempt_mode
                             : qos != nullptr        ? qos->preempt_mode
                                                     : config.preempt_mode;
    return (own.empty() ? config.preempt_mode : own).find(word) != std::string::npos;
}

}  // namespace

bool can_preempt(const Submission& job, const Job& running, const Cluster& cluster) {
    const SlurmConfig& config = cluster.config;
    const Partition* partition = cluster.find_partition(running.info.partition);
    const Qos* own = find_qos(job.qos, cluster);
    const Qos* other = find_qos(running.info.qos, cluster);
    if (!config.preempts || partition == nullptr || running.state != "RUNNING" || running.info.het ||
        (config.preempts_by_qos ? own == nullptr || other == nullptr || !is_among(own->preempts, other->name)
                                : partition->priority_tier >= job.partition->priority_tier)) {
        return false;
    }
    const Seconds exempt = other != nullptr && other->preempt_exempt_time ? *other->preempt_exempt_time
                                                                          : config.preempt_exempt_time;
    // A suspended job keeps its GPUs, and the priority of a job that is yet to be submitted is not known.
    return (has_mode(other, *partition, config, "cancel") ||
            has_mode(other, *partition, config, "requeue")) &&
           !has_mode(own, *job.partition, config, "priority") &&
           config.preempt_mode.find("priority") == std::string::npos &&
           running.start.value_or(cluster.time) + exempt <= cluster.time;
}

bool can_be_preempted(const Submission& job, const Cluster& cluster) {
    const SlurmConfig& config = cluster.config;
    if (!config.preempts || has_mode(find_qos(job.qos, cluster), *job.partition, config, "off")) {
        return false;
    }
    if (config.preempts_by_qos) {
        return cluster.limits && std::ranges::any_of(cluster.limits->qos, [&](const Qos& qos) {
                   return is_among(qos.preempts, job.qos);
               });
    }
    return std::ranges::any_of(cluster.partitions, [&](const Partition& other) {
        return other.priority_tier > job.partition->priority_tier &&
               std::ranges::any_of(cluster.nodes, [&](const Node& node) {
                   return node.is_in(other.name) && node.is_in(job.partition->name);
               });
    });
}

int64_t preemption_rank(std::string_view qos, const Cluster& cluster) {
    // Slurm refuses a ring of QOS that preempt one another, so one reaches more than any that it preempts.
    std::vector<const Qos*> reached{cluster.config.preempts_by_qos ? find_qos(qos, cluster) : nullptr};
    for (size_t i = 0; i < reached.size() && reached.front() != nullptr; ++i) {
        for (const std::string& name : reached[i]->preempts) {
            if (const Qos* lower = find_qos(name, cluster);
                lower != nullptr && std::ranges::count(reached, lower) == 0) {
                reached.push_back(lower);
            }
        }
    }
    return std::ssize(reached) - 1;
}

}  // namespace gpu_report
