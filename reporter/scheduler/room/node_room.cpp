#include "reporter/scheduler/room/node_room.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "reporter/model/gpu_memory.h"
#include "reporter/scheduler/access/preemption.h"
#include "reporter/scheduler/room/quirks.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Condition = NodeState::Condition;
using Lack = Offer::Lack;

Time end_of_job(const Shape& shape, Time start) {
    return shape.time ? start + *shape.time : k_max_time;
}

int64_t count_meant(const GpusByType& gpus, const std::optional<std::string>& type) {
    int64_t sum = 0;
    for (const auto& [own, count] : gpus) {
        sum += !type || own == *type ? count : 0;
    }
    return sum;
}

void refuse(Offer& offer, Offer::Kind kind, Lack lack, Hindrance reason) {
    offer.kind = kind;
    offer.lack = lack;
    offer.reason = std::move(reason);
}

// The most from `least` to `most` for which the test holds, as it does for `least`.
template <typename Test>
int64_t most_with(int64_t least, int64_t most, const Test& holds) {
    while (least < most) {
        const int64_t middle = (least + most + 1) / 2;
        holds(middle) ? least = middle : most = middle - 1;
    }
    return least;
}

void add_reach(Offer& offer, const Shape& shape, int64_t gpus, int64_t cpus, double memory_mib) {
    const auto has_room = [&](const Part& part) {
        return part.gpus <= gpus && part.cpus <= cpus &&
               static_cast<double>(part.free_memory_mib) <= memory_mib;
    };
    const Node& node = *offer.node;
    const Part& least = offer.least;
    offer.most_tasks = most_with(least.tasks, shape.tasks_per_node > 0 ? 0 : std::min(shape.tasks, cpus),
                                 [&](int64_t tasks) { return has_room(part_on(node, shape, tasks)); });
    const bool is_fixed =
        shape.gpus_per_node > 0 || (shape.tasks_per_node > 0 && shape.request->gpus_per_task > 0);
    offer.most_gpus = most_with(least.gpus, is_fixed ? 0 : std::min(shape.gpus, gpus),
                                [&](int64_t count) { return has_room(part_on(node, shape, 1, count)); });
    offer.most_gpus -= offer.most_gpus % std::max<int64_t>(shape.request->gpus_per_task, 1);
}

// A job's shards all come from one GPU.
bool has_shards(const NodeGres& shards, int64_t wanted, const Node& node, int64_t idle_gpus,
                std::vector<LazyCaveat>& caveats) {
    const auto each = static_cast<int64_t>(node.units_per_gpu.value_or(0));
    const int64_t shared =
        std::ranges::count_if(node.gpus, [](const Gpu& gpu) { return gpu.use != GpuUse::whole; });
    if (idle_gpus > 0 || shared == 0 || shards.most_left_on_a_gpu) {
        return wanted <= (idle_gpus > 0 ? each : shards.most_left_on_a_gpu.value_or(0));
    }
    const int64_t certain = each - shards.in_use / shared;
    if (wanted > certain && wanted <= std::min(each, each * shared - shards.in_use)) {
        caveats.push_back({"shards_left_unknown"_msg});
    }
    return wanted <= certain;
}

// The first that is lacking, or null.
const Gres* lacking_gres(const Node& node, const Shape& shape, const GpusByType& gpus, bool is_empty,
                         std::vector<LazyCaveat>& caveats) {
    for (const Gres& wanted : shape.request->other_gres) {
        const auto type = wanted.type.empty() ? std::nullopt : std::optional(wanted.type);
        int64_t left = wanted.name == "gpu" ? count_meant(gpus, type) : 0;
        for (const NodeGres& own : node.other_gres) {
            if (own.name == wanted.name && own.name == "shard") {
                left = has_shards(own, wanted.count, node, count_meant(gpus, type), caveats) ? wanted.count
                                                                                             : left;
            } else if (own.name == wanted.name && (!type || own.type == *type)) {
                left += own.count - (is_empty ? 0 : own.in_use);
            }
        }
        if (left < wanted.count) {
            return &wanted;
        }
    }
    return nullptr;
}

// Slurm picks among the GPUs of a type, so all of them must be large enough.
void check_gpu_memory(Offer& offer, const Shape& shape) {
    const JobRequest& request = *shape.request;
    for (const Gpu& gpu : offer.node->gpus) {
        const auto is_enough =
            shape.is_meant(gpu.type)
                ? memory_of(gpu, *offer.node, request.vram_mib_by_type).reaches(request.min_vram_mib.value())
                : true;
        if (is_enough == false) {
            offer.caveats.clear();
            return refuse(offer, Offer::unsuitable, Lack::gpus, {.id = "with_too_little_gpu_memory"_msg});
        }
        if (!is_enough && offer.caveats.empty()) {
            offer.caveats.push_back({"gpu_memory_unknown"_msg, true});
        }
    }
}

}  // namespace

Offer offer_when_empty(const Node& node, const Shape& shape, const SlurmConfig& config) {
    const JobRequest& request = *shape.request;
    const Partition& partition = *shape.partition;
    Offer offer{&node};
    const Part& least = offer.least = part_on(node, shape);
    const int64_t gpus =
        std::ranges::count_if(node.gpus, [&](const Gpu& gpu) { return shape.is_meant(gpu.type); });
    GpusByType all;
    for (const Gpu& gpu : request.other_gres.empty() ? std::span<const Gpu>() : node.gpus) {
        ++all[gpu.type];
    }
    const auto memory =
        static_cast<double>(config.allocates_memory || shape.memory > 0 ? node.memory_mib : INT64_MAX);
    // This limit does not count the CPUs that a job gets without asking.
    const int64_t by_socket =
        shape.whole_nodes ? node.cpus : partition.max_cpus_per_socket.value_or(node.cpus) * node.sockets;
    const auto unsuitable = [&](Lack lack, MessageId reason) {
        refuse(offer, Offer::unsuitable, lack, {.id = reason});
    };
    if (!request.constraint.allows(node.features)) {
        unsuitable(Lack::other, "without_features_asked_for"_msg);
    } else if (!shape.allowed_nodes.empty() && !std::ranges::binary_search(shape.allowed_nodes, node.name)) {
        unsuitable(Lack::other, "outside_nodelist"_msg);
    } else if (gpus < least.gpus) {
        unsuitable(Lack::gpus, "with_too_few_gpus_in"_msg);
    } else if (const Gres* gres = lacking_gres(node, shape, all, true, offer.caveats)) {
        refuse(offer, Offer::unsuitable, Lack::gpus, {.form = Hindrance::no_gres, .gres = gres});
    } else if (node.cpus < least.cpus || request.threads_per_core > node.threads_per_core) {
        unsuitable(Lack::cpus, "with_too_few_cpus_in"_msg);
    } else if (memory < static_cast<double>(least.free_memory_mib)) {
        unsuitable(Lack::memory, "with_too_little_memory_in"_msg);
    } else if (node.tmp_disk_mib < request.tmp_disk) {
        unsuitable(Lack::other, "with_too_little_disk"_msg);
    } else if (least.cpus > partition.max_cpus_per_node.value_or(node.cpus)) {
        unsuitable(Lack::cpus, "where_job_would_take_more"_msg);
    } else if (least.cpus > by_socket) {
        unsuitable(Lack::cpus, "over_cpus_per_socket"_msg);
    } else {
        add_reach(offer, shape, gpus,
                  std::min({node.cpus, by_socket, partition.max_cpus_per_node.value_or(node.cpus)}), memory);
        if (request.min_vram_mib) {
            check_gpu_memory(offer, shape);
        }
    }
    return offer;
}

NodeRoom::NodeRoom(const Cluster& cluster) : m_cluster(cluster), m_loads(cluster), m_availability(cluster) {
    for (const Job& job : cluster.jobs) {
        if (job.is_waiting() && job.start && !job.planned_nodes.empty() &&
            !job.reason.starts_with("JobHeld")) {
            for (const std::string& node : hosts_in(job.planned_nodes)) {
                m_planned[node].push_back(&job);
            }
        }
    }
}

std::optional<Time> NodeRoom::planned_from(const Node& node, const Shape& shape) const {
    std::optional<Time> from;
    if (const auto jobs = m_planned.find(node.name); jobs != m_planned.end()) {
        for (const Job* job : jobs->second) {
            if (job != shape.request->submitted) {
                from = std::min(from.value_or(k_max_time), job->start.value());
            }
        }
    }
    return from;
}

void NodeRoom::add_state(Offer& offer, const Shape& shape) const {
    const Node& node = *offer.node;
    const Condition condition = node.state.condition;
    // Reservations are judged by their own list, unless the site hides that.
    const bool is_hidden_reservation = condition >= Condition::reserved &&
                                       m_cluster.config.reservations_are_private &&
                                       !m_availability.lists_reservation_of(node);
    // A job that ends before the pending one is due may go first.
    const auto planned = planned_from(node, shape);
    const bool is_held =
        !shape.preempts && (planned ? end_of_job(shape, m_cluster.time) > *planned
                                    : node.state.planned && m_cluster.config.jobs_are_private);
    if (condition > Condition::maintenance || is_hidden_reservation) {
        refuse(offer, Offer::unavailable, Lack::other,
               {.form = Hindrance::node_state, .state = node.state.obstacle});
    } else if (offer.kind == Offer::fits && (node.state.completing || is_held)) {
        refuse(offer, Offer::busy, Lack::other,
               {.id = node.state.completing ? "finishing_job"_msg : "held_for_pending_job"_msg});
    } else {
        return;
    }
    offer.caveats.clear();
}

Offer NodeRoom::room_at(const Node& node, const Shape& shape, std::optional<Time> after) const {
    Offer offer = offer_when_empty(node, shape, m_cluster.config);
    if (offer.kind != Offer::fits) {
        return offer;
    }
    const Time time = after.value_or(m_cluster.time);
    const auto has_left = [&](const Job& job) {
        return job.end.value_or(k_max_time) <= after ||
               (shape.preempts && can_preempt(shape, job, m_cluster));
    };
    const Load load = m_loads.on(node, after || shape.preempts ? Loads::JobTest(has_left) : nullptr);
    const Part& least = offer.least;
    Available& available = offer.available =
        m_availability.on(load, shape, least.cpus, {time, end_of_job(shape, time)});
    const double memory =
        m_cluster.config.allocates_memory ? load.idle_memory_mib : static_cast<double>(INT64_MAX);
    const int64_t gpus = count_meant(available.gpus, shape.type);
    const bool lacks_idle_gpus = count_meant(load.idle_gpus, shape.type) < least.gpus;
    const bool lacks_memory = memory < static_cast<double>(least.free_memory_mib);
    const auto busy = [&](Lack lack, Hindrance reason) {
        refuse(offer, Offer::busy, lack, std::move(reason));
    };
    std::vector<LazyCaveat> caveats = std::move(available.caveats);
    if (const Reservation* reservation = available.closed_by) {
        const Time from = reservation->window_at(time, m_cluster.time).from;
        busy(Lack::reservation, {.form = Hindrance::reserved,
                                 .reservation = reservation,
                                 .from = from <= time ? std::nullopt : std::optional(from)});
    } else if (gpus < least.gpus && available.gpus_kept_by != nullptr && !lacks_idle_gpus) {
        busy(Lack::reservation, {.form = Hindrance::gpus_reserved, .reservation = available.gpus_kept_by});
    } else if (gpus < least.gpus) {
        busy(Lack::gpus, {.id = "with_too_few_gpus_free"_msg});
    } else if (!available.obstacle.name.empty()) {
        busy(Lack::other, {.id = available.obstacle});
    } else if (const CpusLeft& left = available.cpus; left.at_least < least.cpus) {
        busy(Lack::cpus, {.form = Hindrance::few_cpus_left, .setting = left.setting});
    } else if (lacks_memory) {
        const bool takes_part =
            least.memory_mib < node.memory_mib || shape.memory > 0 || shape.request->memory;
        busy(Lack::memory,
             {.id = takes_part ? "with_too_little_memory_left"_msg : "n_node_with_memory_in_use"_msg});
    } else if (const Gres* gres = lacking_gres(node, shape, available.gpus, load.has_emptied, caveats)) {
        busy(Lack::gpus, {.form = Hindrance::no_gres_left, .gres = gres});
    } else {
        add_reach(offer, shape, gpus, left.at_least, memory);
        if (const MessageId quirk = after ? MessageId() : quirk_of(offer, shape, m_cluster.config);
            !quirk.name.empty()) {
            offer.may_fail = true;
            caveats.push_back({quirk, true});
        }
        const auto is_shared = [](const Gpu& gpu) { return gpu.use == GpuUse::shared; };
        if (shape.preempts && std::ranges::any_of(node.gpus, is_shared)) {
            caveats.push_back({"preempts_shards"_msg, true});
        }
        if (shape.min_nodes > 1 && shape.partition->forces_sharing && load.is_in_use()) {
            caveats.push_back({"job_on_several_nodes_may"_msg, true});
        }
        std::ranges::move(offer.caveats, std::back_inserter(caveats));
    }
    offer.caveats = lacks_memory || lacks_idle_gpus ? std::vector<LazyCaveat>{} : std::move(caveats);
    return offer;
}

Offer NodeRoom::beside_running_jobs(const Node& node, const Shape& shape) const {
    return room_at(node, shape, std::nullopt);
}

Offer NodeRoom::now(const Node& node, const Shape& shape) const {
    Offer offer = room_at(node, shape, std::nullopt);
    if (offer.kind != Offer::unsuitable) {
        add_state(offer, shape);
    }
    return offer;
}

std::optional<Time> NodeRoom::earliest(const Node& node, const Shape& shape) const {
    std::set<Time> times{m_cluster.time};
    for (const Tenant& tenant : m_loads.tenants_of(node)) {
        times.insert(std::max(tenant.end(), m_cluster.time));
    }
    for (const Reservation& reservation : m_cluster.reservations) {
        if (reservation.nodes.contains(node.name)) {
            times.insert(std::max(reservation.window_at(m_cluster.time, m_cluster.time).to, m_cluster.time));
        }
    }
    const auto planned = planned_from(node, shape);
    for (const Time time : times) {
        // When the pending job that a node is held for will end is more than running jobs' limits tell.
        const bool is_held = planned && end_of_job(shape, time) > *planned;
        const bool is_over =
            time >= k_max_time || (shape.reservation != nullptr && time >= shape.reservation->during.to);
        if (!is_held && !is_over && room_at(node, shape, time).kind == Offer::fits) {
            return time;
        }
    }
    return std::nullopt;
}

}  // namespace gpu_report
