#include "reporter/scheduler/room/reserved.h"

#include <algorithm>

#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Then even a reservation of some cores keeps out all the partition's other jobs.
bool closes_partition(const Reservation& reservation, const Partition& partition, const Cluster& cluster) {
    const auto is_left_out = [&](const Node& node) {
        return node.is_in(partition.name) && !reservation.nodes.contains(node.name);
    };
    return reservation.has_flag("ALL_NODES") ||
           (reservation.has_flag("PART_NODES") && reservation.partition == partition.name) ||
           (reservation.has_flag("MAINT") && std::ranges::none_of(cluster.nodes, is_left_out));
}

bool runs_in(const Reservation& reservation, const Job& job, const Node& node) {
    const auto own = job.cores.find(node.name);
    const auto reserved = reservation.cores.find(node.name);
    // Private reservations all have one name, and a job of a FLEX one can run beside it.
    return job.reservation == reservation.name &&
           (own == job.cores.end() || reserved == reservation.cores.end() ||
            std::ranges::find_first_of(own->second, reserved->second) != own->second.end());
}

}  // namespace

Reserved reserved_on(const Node& node, const Submission& job, Window during, const Cluster& cluster) {
    Reserved reserved;
    const Reservation* own = job.reservation;
    const bool is_flexible = own != nullptr && own->has_flag("FLEX");
    const bool takes_node = job.takes_whole_nodes(cluster.config);
    const std::vector<std::string> block =
        hosts_in(job.partition->whole_blocks && own == nullptr ? node.block : "");
    for (const Reservation& other : cluster.reservations) {
        const auto part = other.nodes.find(node.name);
        const bool has_block =
            std::ranges::any_of(block, [&](const std::string& name) { return other.nodes.contains(name); });
        if ((part == other.nodes.end() && !has_block) ||
            !other.window_at(during.from, cluster.time).overlaps(during.from, during.to)) {
            continue;
        }
        const bool is_whole = has_block || part->second == 0;
        if (&other == own) {
            reserved.own = is_whole || is_flexible ? nullptr : own;
        } else if (own != nullptr &&
                   (own->has_flag("MAINT") || (own->has_flag("OVERLAP") && !other.has_flag("MAINT")))) {
            continue;
        } else if (is_whole ||
                   (own == nullptr && (takes_node || closes_partition(other, *job.partition, cluster)))) {
            reserved.whole = reserved.whole != nullptr ? reserved.whole : &other;
        } else if (own == nullptr || is_flexible) {
            reserved.parts.push_back(&other);
        }
    }
    return reserved;
}

ReservedGpus::ReservedGpus(const Cluster& cluster) : m_cluster(cluster) {
    for (const Reservation& reservation : cluster.reservations) {
        if (!reservation.gpus.empty() && !reservation.cores.empty()) {
            spread(reservation);
        }
    }
}

// Evenly, as TRESPerNode= does it.
void ReservedGpus::spread(const Reservation& reservation) {
    std::vector<std::pair<Part*, GpusByType>> nodes;  // each with what is not yet reserved
    for (const Node& node : m_cluster.nodes) {
        if (reservation.nodes.contains(node.name)) {
            GpusByType& left = nodes.emplace_back(&m_parts[{&reservation, &node}], GpusByType{}).second;
            std::ranges::for_each(node.gpus, [&](const Gpu& gpu) { ++left[gpu.type]; });
        }
    }
    std::vector<GpuAmount> amounts = reservation.gpus;
    std::stable_partition(amounts.begin(), amounts.end(),
                          [](const GpuAmount& amount) { return !amount.type.empty(); });
    int64_t in_all = 0;
    for (const GpuAmount& amount : amounts) {
        const auto is_meant = [&](const auto& type) {
            return type.second > 0 && (amount.type.empty() || type.first == amount.type);
        };
        double count = amount.count;
        for (bool has_room = true; has_room && count > 0;) {
            has_room = false;
            for (auto& [part, left] : nodes) {
                if (const auto type = std::ranges::find_if(left, is_meant); type != left.end() && count > 0) {
                    ++part->idle[type->first];
                    --type->second;
                    --count;
                    has_room = true;
                }
            }
        }
        const bool has_all = std::ranges::none_of(
            nodes, [&](const auto& node) { return std::ranges::any_of(node.second, is_meant); });
        for (auto& [part, left] : nodes) {
            const bool has_choice = nodes.size() > 1 || (amount.type.empty() && left.size() > 1);
            part->is_certain = part->is_certain && (has_all || !has_choice);
        }
        in_all += static_cast<int64_t>(amount.count);
    }
    for (auto& [part, left] : nodes) {
        part->could_have = part->is_certain ? 0 : in_all;
    }
}

ReservedGpus::Part ReservedGpus::of(const Reservation& reservation, const Load& load) const {
    const auto found = m_parts.find({&reservation, load.node});
    if (found == m_parts.end()) {
        return {};
    }
    Part part = found->second;
    for (const Gpu& gpu : load.node->gpus) {
        const auto left = part.idle.find(gpu.type);
        if (gpu.use == GpuUse::idle || left == part.idle.end() || left->second == 0) {
            continue;
        }
        const Job* job = gpu.holders.empty() ? nullptr : &m_cluster.jobs[gpu.holders.front()];
        if (job != nullptr && runs_in(reservation, *job, *load.node)) {
            left->second -= std::ranges::count(load.tenants, job, &Tenant::job);
        } else if (job == nullptr || !reservation.is_active(m_cluster.time) ||
                   (reservation.has_flag("IGNORE_JOBS") && job->start <= reservation.during.from)) {
            // This may be one of the reserved GPUs.
            part.is_certain = false;
        }
    }
    return part;
}

}  // namespace gpu_report
