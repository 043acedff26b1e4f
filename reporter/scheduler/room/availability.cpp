#include "reporter/scheduler/room/availability.h"

#include <algorithm>

#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

MessageId owner_obstacle(const Load& load, const Submission& job, const Cluster& cluster) {
    const Node& node = *load.node;
    const std::string& user = job.caller->user;
    if (load.has_emptied) {
        return {};
    }
    if (!node.owner.empty() && node.owner != user) {
        return "given_another_user_alone"_msg;
    }
    const auto is_others = [&](const Tenant& tenant) { return tenant.job->info.user != user; };
    if ((job.one_user_a_node || job.partition->one_user_a_node) && node.owner.empty() &&
        (load.has_unseen_jobs || std::ranges::any_of(load.tenants, is_others))) {
        return "in_use_by_another_user"_msg;
    }
    const auto label = mcs_label_of(job, cluster);
    if (node.mcs_label.empty()) {
        return label && load.is_in_use() ? "in_use_by_jobs_without"_msg : MessageId();
    }
    return label == node.mcs_label ? MessageId() : "kept_for_another_mcs_label"_msg;
}

MessageId exclusive_obstacle(const Load& load, const Submission& job, const Cluster& cluster,
                             std::vector<LazyCaveat>& caveats) {
    const Partition& partition = *job.partition;
    if (load.is_in_use() && (job.takes_whole_nodes(cluster.config) || partition.whole_blocks)) {
        return partition.whole_blocks ? "in_use_exclusive_topo"_msg : "in_use_exclusive"_msg;
    }
    const auto has_block = [&](const Tenant& tenant) {
        const Partition* own = cluster.find_partition(tenant.job->info.partition);
        return own != nullptr && own->whole_blocks;
    };
    if ((partition.whole_blocks && load.node->block_is_in_use == true) ||
        (cluster.config.has_blocks && std::ranges::any_of(load.tenants, has_block))) {
        return "in_block_in_use_exclusive"_msg;
    }
    if (partition.whole_blocks && !load.node->block_is_in_use) {
        caveats.push_back(
            {[&partition] { return "partition_exclusive_topo_and_blocks"_msg(partition.name); }});
    }
    return {};
}

// Slurm does not mix jobs that share their cores with jobs that do not. See _verify_node_state in its source.
MessageId sharing_obstacle(const Load& load, const Partition& partition, const Cluster& cluster,
                           std::vector<LazyCaveat>& caveats) {
    const auto may_clash = [&](const Partition& other) {
        return &other != &partition &&
               (partition.forces_sharing ? !other.forces_sharing : other.jobs_per_core > 1);
    };
    bool has_clash = false;
    bool has_sharing_job = false;
    const bool is_in_doubt =
        load.has_unseen_jobs && std::ranges::any_of(cluster.partitions, [&](const Partition& other) {
            return may_clash(other) && load.node->is_in(other.name);
        });
    for (const Tenant& tenant : load.tenants) {
        const Partition* own = cluster.find_partition(tenant.job->info.partition);
        if (own != nullptr) {
            const bool shares = own->forces_sharing || (own->jobs_per_core > 1 && tenant.job->shares_cores);
            has_sharing_job = has_sharing_job || shares;
            has_clash = has_clash || (may_clash(*own) && !(partition.forces_sharing && shares));
        }
    }
    if (has_clash && partition.forces_sharing) {
        return "in_use_by_jobs_do"_msg;
    }
    if (has_clash && (has_sharing_job || !cluster.config.knows_sharing_jobs)) {
        return "in_use_by_jobs_may"_msg;
    }
    if (is_in_doubt) {
        caveats.push_back({"jobs_you_cannot_see_may"_msg});
    }
    return {};
}

Message subject_text(const Node& /*node*/) {
    return "node"_msg;
}

Message subject_text(const Partition& partition) {
    return "partition_2"_msg(partition.name);
}

Message subject_text(const Reservation& reservation) {
    return "reservation"_msg(reservation.name);
}

template <typename Subject>
void add_caveats(const Subject& subject, std::vector<LazyCaveat>& caveats) {
    for (const Caveat& setting : subject.caveats) {
        const auto text = [&] { return "which_not_checked"_msg(subject_text(subject), setting.text); };
        caveats.push_back({text, setting.only_for_fit});
    }
}

}  // namespace

Available Availability::on(const Load& load, const Submission& job, int64_t cpus, Window during) const {
    const Node& node = *load.node;
    const Partition& partition = *job.partition;
    const Reserved reserved = reserved_on(node, job, during, m_cluster);
    Available available;
    available.closed_by = reserved.whole;
    available.cpus = cpus_left(load, partition, reserved, m_cluster.config);
    available.gpus = available.sure_gpus = load.idle_gpus;
    std::vector<LazyCaveat>& caveats = available.caveats;
    take_reserved_gpus(load, reserved, job, available);
    const auto of_reserved_gpus = std::ssize(caveats);

    MessageId& obstacle = available.obstacle = owner_obstacle(load, job, m_cluster);
    obstacle = obstacle.name.empty() ? exclusive_obstacle(load, job, m_cluster, caveats) : obstacle;
    obstacle = obstacle.name.empty() ? sharing_obstacle(load, partition, m_cluster, caveats) : obstacle;
    if (available.is_closed() || cpus > available.cpus.at_most) {
        caveats.clear();
    } else {
        if (cpus > available.cpus.at_least) {
            caveats.push_back({[setting = available.cpus.setting] {
                return "more_cpus_may_be_left"_msg(cpu_setting_text(setting));
            }});
        }
        add_caveats(node, caveats);
        add_caveats(partition, caveats);
    }
    // What we do not understand of a reservation could as well let the job in.
    for (const Reservation& reservation : m_cluster.reservations) {
        if (!reservation.caveats.empty() && reservation.nodes.contains(node.name) &&
            reservation.window_at(during.from, m_cluster.time).overlaps(during.from, during.to)) {
            add_caveats(reservation, caveats);
        }
    }
    if (std::ssize(caveats) > of_reserved_gpus &&
        !std::ranges::all_of(caveats.begin() + of_reserved_gpus, caveats.end(), &LazyCaveat::only_for_fit)) {
        available.sure_gpus.clear();
    }
    return available;
}

void Availability::take_reserved_gpus(const Load& load, const Reserved& reserved, const Submission& job,
                                      Available& available) const {
    const bool is_inside = reserved.own != nullptr;
    // Slurm keeps reserved GPUs only from jobs that have no reservation.
    if (job.reservation != nullptr && !is_inside) {
        return;
    }
    for (const Reservation* reservation : is_inside ? std::vector{reserved.own} : reserved.parts) {
        ReservedGpus::Part part = m_reserved_gpus.of(*reservation, load);
        if (!part.is_certain) {
            available.caveats.push_back(
                {[reservation] { return "slurm_does_not_say_which"_msg(reservation->name); }});
        }
        for (auto& [type, count] : available.gpus) {
            const int64_t kept = std::min(count, part.idle[type]);
            int64_t& sure = available.sure_gpus[type];
            if (!is_inside) {
                count -= kept;
                sure = std::max<int64_t>(sure - std::max(kept, part.could_have), 0);
                available.gpus_kept_by = kept > 0 ? reservation : available.gpus_kept_by;
            } else if (!reservation->gpus.empty()) {
                count = kept;
                sure = part.is_certain ? kept : 0;
            }
        }
    }
}

bool Availability::lists_reservation_of(const Node& node) const {
    return std::ranges::any_of(m_cluster.reservations, [&](const Reservation& reservation) {
        return reservation.nodes.contains(node.name) && reservation.is_active(m_cluster.time);
    });
}

std::vector<Message> Caveats::texts() const {
    std::vector<Message> texts;
    for (const auto& [text, nodes] : m_nodes) {
        std::vector<std::string> names;
        std::ranges::transform(nodes, std::back_inserter(names), &Node::name);
        texts.push_back(about(compress_hostlist(names), text));
    }
    return texts;
}

}  // namespace gpu_report
