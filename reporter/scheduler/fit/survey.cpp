#include "reporter/scheduler/fit/survey.h"

#include <fmt/format.h>

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/scheduler/access/preemption.h"

namespace gpu_report {

Survey::Survey(Scheduler& scheduler, const Partition& partition, const JobRequest& request)
    : m_scheduler(scheduler) {
    const NameSet wanted(request.filter.nodes);
    const NameSet excluded(request.excluded_nodes);
    for (const Node& node : scheduler.cluster().nodes) {
        if (!node.is_in(partition.name)) {
            continue;
        }
        const bool is_wanted =
            wanted.selects(node.name) && (request.excluded_nodes.empty() || !excluded.selects(node.name));
        bool has_type = false;
        for (const Gpu& gpu : node.gpus) {
            if ((&gpu == node.gpus.data() || gpu.type != (&gpu - 1)->type) &&
                request.filter.wants_type(gpu.type)) {
                has_type = true;
                if (is_wanted && std::ranges::count(m_types, gpu.type) == 0) {
                    m_types.push_back(gpu.type);
                }
            }
        }
        if (has_type) {
            (is_wanted ? m_nodes : m_unwanted).push_back(&node);
        }
    }
    std::ranges::sort(m_types);
}

const std::vector<Offer>& Survey::offers(const Shape& shape, bool is_empty) {
    const SlurmConfig& config = m_scheduler.cluster().config;
    // All that can differ between the shapes of one request.
    const auto [entry, is_new] = m_offers.try_emplace(fmt::format(
        "{} {} {} {} {} {} {}\n{}\n{}\n{}\n{}", is_empty, shape.preempts, fmt::ptr(shape.request),
        fmt::ptr(shape.reservation), shape.min_nodes, shape.max_nodes, is_empty ? 0 : shape.time.value_or(0),
        shape.type.value_or("\n"), shape.mcs_label, shape.preempts && config.preempts_by_qos ? shape.qos : "",
        config.mcs.plugin == "account" ? shape.account : ""));
    for (const Node* node : is_new ? std::span(m_nodes) : std::span<const Node*>()) {
        if ((!shape.type || std::ranges::count(node->gpus, *shape.type, &Gpu::type) > 0) &&
            (shape.reservation == nullptr || shape.reservation->reaches(node->name))) {
            entry->second.push_back(is_empty ? offer_when_empty(*node, shape, config)
                                             : m_scheduler.room().now(*node, shape));
        }
    }
    return entry->second;
}

bool Survey::can_preempt_any(const Submission& job) {
    const Cluster& cluster = m_scheduler.cluster();
    const auto [entry, is_new] = m_preempts_by_qos.try_emplace(cluster.config.preempts_by_qos ? job.qos : "");
    if (is_new && cluster.config.preempts) {
        entry->second = std::ranges::any_of(cluster.jobs, [&](const Job& other) {
            return other.is_running() && can_preempt(job, other, cluster);
        });
    }
    return entry->second;
}

}  // namespace gpu_report
