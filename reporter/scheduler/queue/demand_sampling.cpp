#include "reporter/scheduler/queue/demand_sampling.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "reporter/scheduler/queue/queued_gpus.h"

namespace gpu_report {
namespace {

// What some queued jobs need of one node, and what Slurm says that they wait for.
struct Need {
    QueuedJob entry;
    IdleCause cause;
    Caller caller;
    JobRequest request;
    Shape shape = {};
};

std::deque<Need> needs_in(const Queue& queue) {
    const Cluster& cluster = queue.cluster();
    std::set<std::tuple<const Candidates*, IdleCause, double, int64_t, int64_t>> known;
    std::deque<Need> needs;
    for (const QueuedJob& entry : queue.jobs()) {
        const Job& job = *entry.job;
        const bool is_reserved =
            entry.reason->code == "Reservation" || job.reason.find("maintenance") != std::string::npos;
        const IdleCause cause = entry.reason->kind == WaitReason::limit ? IdleCause::limits
                                : is_reserved                           ? IdleCause::reservations
                                                                        : IdleCause::other;
        if (entry.reason->is_queued && entry.partition != nullptr &&
            known
                .emplace(entry.candidates, cause, job.request.gpu_count(), job.allocation.cpus.value_or(0),
                         job.allocation.memory_mib.value_or(0))
                .second) {
            const int64_t nodes = entry.candidates->nodes_needed;
            Need& need = needs.emplace_back(
                Need{entry, cause, {job.info.user, {}}, request_of(job, nodes, cluster.config)});
            need.shape = shape_of(need.request,
                                  {&need.caller, entry.partition, job.info.account, job.info.qos}, cluster)
                             .spread_evenly(nodes);
        }
    }
    return needs;
}

// Nothing if no job waits for the type.
std::optional<IdleCause> cause_on(Scheduler& scheduler, size_t place, const std::string& type, int64_t idle,
                                  const std::deque<Need>& needs) {
    const Cluster& cluster = scheduler.cluster();
    const Node& node = cluster.nodes[place];
    const bool is_reserved = node.state.condition == NodeState::Condition::reserved ||
                             scheduler.room().availability().lists_reservation_of(node);
    bool is_wanted = false;
    bool lacks_room =
        node.cpus_free() == 0 || (cluster.config.allocates_memory && node.memory_free_mib() == 0);
    std::optional<IdleCause> of_those_that_fit;
    for (const Need& need : needs) {
        const Candidates& candidates = *need.entry.candidates;
        const bool wants_type = std::ranges::binary_search(candidates.types, type);
        is_wanted = is_wanted || wants_type;
        if (wants_type && !is_reserved && candidates.nodes[place] && need.shape.gpus_per_node <= idle &&
            !(of_those_that_fit && *of_those_that_fit <= need.cause)) {
            const Offer offer = scheduler.room().beside_running_jobs(node, need.shape);
            lacks_room = lacks_room || offer.lack == Offer::Lack::cpus || offer.lack == Offer::Lack::memory;
            if (offer.kind == Offer::fits || offer.lack == Offer::Lack::reservation) {
                const IdleCause cause = offer.kind == Offer::fits ? need.cause : IdleCause::reservations;
                of_those_that_fit = std::min(of_those_that_fit.value_or(cause), cause);
            }
        }
    }
    return !is_wanted ? std::nullopt
           : is_reserved
               ? std::optional(IdleCause::reservations)
               : of_those_that_fit.value_or(lacks_room ? IdleCause::cpus_or_memory : IdleCause::other);
}

}  // namespace

std::vector<DemandSample> sample_demand(Scheduler& scheduler) {
    const Queue& queue = scheduler.queue();
    const Cluster& cluster = queue.cluster();
    const auto queued = count_queued(queue, [](const QueuedJob&) { return true; });
    if (!queued) {
        return {};
    }
    const std::deque<Need> needs = needs_in(queue);
    std::map<std::string, DemandSample> by_type;
    for (size_t place = 0; place < cluster.nodes.size(); ++place) {
        const Node& node = cluster.nodes[place];
        std::map<std::string, int64_t> idle;
        std::map<std::string, int64_t> sick;
        for (const Gpu& gpu : node.gpus) {
            idle[gpu.type] += gpu.use == GpuUse::idle && !gpu.is_sick ? 1 : 0;
            sick[gpu.type] += gpu.use == GpuUse::idle && gpu.is_sick ? 1 : 0;
        }
        for (const auto& [type, gpus] : idle) {
            DemandSample& sample =
                by_type.try_emplace(type, DemandSample{cluster.time, type, std::llround(queued->of(type))})
                    .first->second;
            sample.out_of_service += sick[type];
            if (node.state.condition >= NodeState::Condition::maintenance) {
                sample.out_of_service += gpus;
            } else if (const auto cause =
                           gpus > 0 ? cause_on(scheduler, place, type, gpus, needs) : std::nullopt) {
                sample.idle.at(static_cast<size_t>(*cause)) += gpus;
            }
        }
    }
    std::vector<DemandSample> samples;
    std::ranges::transform(by_type, std::back_inserter(samples),
                           [](const auto& entry) { return entry.second; });
    return samples;
}

}  // namespace gpu_report
