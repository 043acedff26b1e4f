#include "reporter/questions/fit/room.h"

#include <algorithm>
#include <set>

#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Condition = NodeState::Condition;

// Cards are sold in decimal gigabytes or keep some for themselves: a "16G" T4 reports 15,360 MiB.
constexpr double k_vram_tolerance = 0.93;

Time end_of_job(const Shape& shape, Time start) {
    return shape.time ? start + *shape.time : k_max_time;
}

bool every_gpu(const Gpu& /*gpu*/) {
    return true;
}

}  // namespace

bool is_large_enough(const Gpu& gpu, const FitRequest& request) {
    return vram_mib_of(gpu, request).value_or(0) >=
           static_cast<double>(request.min_vram_mib.value_or(0)) * k_vram_tolerance;
}

Room::Room(const Cluster& cluster, const FitRequest& request) : m_cluster(cluster), m_request(request) {
    for (const Job& job : cluster.jobs) {
        const auto nodes = hosts_in(job.is_waiting() ? job.planned_nodes : job.nodes);
        const auto count = static_cast<double>(nodes.size());
        for (const std::string& node : nodes) {
            if (!job.is_waiting()) {
                m_tenants[node].push_back(
                    {job.end.value_or(k_max_time),
                     static_cast<double>(job.allocation.cpus.value_or(0)) / count,
                     static_cast<double>(job.allocation.memory_mib.value_or(0)) / count});
            } else if (job.start && !job.reason.starts_with("JobHeld")) {
                Time& from = m_planned_from.try_emplace(node, *job.start).first->second;
                from = std::min(from, *job.start);
            }
        }
    }
}

int64_t Room::count_gpus(const Node& node, const Way& way,
                         const std::function<bool(const Gpu&)>& counts) const {
    const auto is_meant = [&](const Gpu& gpu) { return !way.type || gpu.type == *way.type; };
    // Slurm picks among the GPUs of a type, so all of them must be large enough.
    const bool has_small_one = m_request.min_vram_mib && std::ranges::any_of(node.gpus, [&](const Gpu& gpu) {
                                   return is_meant(gpu) && !is_large_enough(gpu, m_request);
                               });
    return has_small_one ? 0 : std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
        return is_meant(gpu) && counts(gpu);
    });
}

int64_t Room::cpus_on(const Node& node, const Way& way) const {
    const int64_t cores = (way.shape.cpus + node.cpus_per_core - 1) / node.cpus_per_core;
    const bool takes_all = way.shape.partition->whole_nodes || m_cluster.config.whole_nodes;
    return std::max(cores * node.cpus_per_core, takes_all ? node.cpus : 0);
}

Verdict Room::suits(const Node& node, const Way& way) const {
    if (!m_request.constraint.allows(node.features)) {
        return {Verdict::unsuitable, "without the features asked for"};
    }
    if (const int64_t gpus = count_gpus(node, way, every_gpu); gpus < m_request.gpus) {
        const auto is_unknown = [&](const Gpu& gpu) { return !vram_mib_of(gpu, m_request); };
        if (gpus == 0 && m_request.min_vram_mib) {
            return {Verdict::unsuitable, std::ranges::any_of(node.gpus, is_unknown)
                                             ? "with unknown GPU memory (give it under [vram] in the config)"
                                             : "with too little GPU memory"};
        }
        return {Verdict::unsuitable, "with too few GPUs in all"};
    }
    if (node.cpus < cpus_on(node, way) || node.memory_mib < way.shape.memory_mib.value_or(0)) {
        return {Verdict::unsuitable, node.cpus < cpus_on(node, way) ? "with too few CPUs in all"
                                                                    : "with too little memory in all"};
    }
    return {};
}

Verdict Room::state_verdict(const Node& node, const Way& way) const {
    const Condition condition = node.state.condition;
    // Reservations are judged by their own list, unless the site hides that.
    const bool is_hidden_reservation = condition >= Condition::reserved &&
                                       m_cluster.config.reservations_are_private &&
                                       way.reservation == nullptr;
    if (condition > Condition::maintenance || is_hidden_reservation) {
        return {Verdict::unavailable, node.state.obstacle};
    }
    if (node.has_idle_sick_gpu()) {
        return {Verdict::unavailable, "with a sick GPU"};
    }
    if (node.state.completing) {
        return {Verdict::busy, "finishing a job"};
    }
    // A job that ends before the pending one is due may go first.
    const auto planned = m_planned_from.find(node.name);
    if (planned != m_planned_from.end() ? end_of_job(way.shape, m_cluster.time) > planned->second
                                        : node.state.planned && m_cluster.config.jobs_are_private) {
        return {Verdict::busy, "held for a pending job"};
    }
    const bool has_other_user = !node.owner.empty()
                                    ? node.owner != m_cluster.caller.user
                                    : way.shape.partition->one_user_a_node && node.cpus_allocated > 0;
    return has_other_user ? Verdict{Verdict::busy, "given to another user alone"} : Verdict{};
}

std::string Room::reserved(const Node& node, const Way& way, Time time, int64_t& cpus_reserved) const {
    cpus_reserved = 0;
    for (const Reservation& reservation : m_cluster.reservations) {
        const auto part = reservation.nodes.find(node.name);
        if (part == reservation.nodes.end() ||
            !reservation.during.overlaps(time, end_of_job(way.shape, time))) {
            continue;
        }
        if (&reservation == way.reservation) {
            // What runs inside a reservation of some cores cannot be told from what runs beside it.
            cpus_reserved += part->second > 0
                                 ? std::max<int64_t>(node.cpus_free() - part->second * node.cpus_per_core, 0)
                                 : 0;
        } else if (part->second > 0) {
            cpus_reserved += part->second * node.cpus_per_core;
        } else {
            const bool has_begun = reservation.during.from <= time;
            return "reserved for " + reservation.name +
                   (has_begun ? "" : " from " + format_local(reservation.during.from).substr(0, 16));
        }
    }
    return {};
}

std::string Room::shortage(const Node& node, const Way& way, std::optional<Time> after,
                           int64_t cpus_reserved) const {
    auto cpus = static_cast<double>(node.cpus_free() - cpus_reserved);
    auto memory = static_cast<double>(node.memory_free_mib());
    if (const auto tenants = m_tenants.find(node.name); after && tenants != m_tenants.end()) {
        for (const Tenant& tenant : tenants->second) {
            cpus += tenant.end <= *after ? tenant.cpus : 0;
            memory += tenant.end <= *after ? tenant.memory_mib : 0;
        }
        if (std::ranges::all_of(tenants->second,
                                [&](const Tenant& tenant) { return tenant.end <= *after; }) &&
            !m_cluster.config.jobs_are_private) {
            cpus = static_cast<double>(node.cpus - cpus_reserved);
            memory = static_cast<double>(node.memory_mib);
        }
    }
    const auto is_free = [&](const Gpu& gpu) {
        const auto has_ended = [&](size_t job) {
            return m_cluster.jobs[job].end.value_or(k_max_time) <= after;
        };
        return gpu.use == GpuUse::idle ||
               (!gpu.holders.empty() && std::ranges::all_of(gpu.holders, has_ended));
    };
    if (count_gpus(node, way, is_free) < m_request.gpus) {
        return "with too few GPUs free";
    }
    if (cpus < static_cast<double>(cpus_on(node, way))) {
        return "with too few CPUs left";
    }
    if (m_cluster.config.allocates_memory &&
        memory < static_cast<double>(way.shape.memory_mib.value_or(node.memory_mib))) {
        return way.shape.memory_mib ? "with too little memory left"
                                    : "with memory in use (a job takes all of it, unless --mem is given)";
    }
    return {};
}

Verdict Room::now(const Node& node, const Way& way) const {
    Verdict state = suits(node, way);
    if (state.kind == Verdict::fits) {
        state = state_verdict(node, way);
    }
    if (state.kind < Verdict::busy) {
        return state;
    }
    int64_t cpus_reserved = 0;
    std::string reason = reserved(node, way, m_cluster.time, cpus_reserved);
    reason = reason.empty() ? shortage(node, way, std::nullopt, cpus_reserved) : reason;
    return reason.empty() ? state : Verdict{Verdict::busy, reason};
}

std::optional<Time> Room::earliest(const Node& node, const Way& way) const {
    std::set<Time> times{m_cluster.time};
    if (const auto tenants = m_tenants.find(node.name); tenants != m_tenants.end()) {
        std::ranges::transform(tenants->second, std::inserter(times, times.end()),
                               [&](const Tenant& tenant) { return std::max(tenant.end, m_cluster.time); });
    }
    for (const Reservation& reservation : m_cluster.reservations) {
        if (reservation.nodes.contains(node.name)) {
            times.insert(std::max(reservation.during.to, m_cluster.time));
        }
    }
    const auto planned = m_planned_from.find(node.name);
    for (const Time time : times) {
        int64_t cpus_reserved = 0;
        // When the pending job that a node is held for will end is more than running jobs' limits tell.
        const bool is_held = planned != m_planned_from.end() && end_of_job(way.shape, time) > planned->second;
        const bool is_over =
            time >= k_max_time || (way.reservation != nullptr && time >= way.reservation->during.to);
        if (!is_held && !is_over && reserved(node, way, time, cpus_reserved).empty() &&
            shortage(node, way, time, cpus_reserved).empty()) {
            return time;
        }
    }
    return std::nullopt;
}

}  // namespace gpu_report
