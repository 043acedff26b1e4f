#include "reporter/scheduler/access/access.h"

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/scheduler/limits/limit_index.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// A reservation's list either names who may use it or, with minus signs, who may not.
bool admits(const std::vector<std::string>& list, const std::vector<std::string>& identities) {
    const bool denies = !list.empty() && list.front().starts_with('-');
    return list.empty() || denies != std::ranges::any_of(identities, [&](const std::string& name) {
                               return is_selected(list, denies ? "-" + name : name);
                           });
}

const Qos* qos_of(const Submission& job, const Cluster& cluster) {
    return cluster.limits ? cluster.limits->find_qos(job.qos) : nullptr;
}

const Association* association_of(const Submission& job, const Cluster& cluster) {
    return cluster.limits ? cluster.limits->find(job.account, job.caller->user, job.partition->name)
                          : nullptr;
}

std::string default_qos(const Association* association) {
    return association == nullptr              ? ""
           : !association->default_qos.empty() ? association->default_qos
           : association->qos.size() == 1      ? association->qos.front()
                                               : "normal";
}

Refusal account_refusal(const Submission& job, const Cluster& cluster) {
    const Partition& partition = *job.partition;
    const bool is_nested = cluster.config.has_nested_account_lists;
    if ((is_nested && !cluster.config.enforces_accounts) ||
        (partition.allow_accounts.empty() && partition.deny_accounts.empty())) {
        return Refusal::none;
    }
    // Slurm goes by the job's association here, and ignores an account that slurmdbd does not know the user
    // in.
    const bool has_association = cluster.limits && !job.is_accepted ? association_of(job, cluster) != nullptr
                                                                    : cluster.config.has_database;
    const std::string account = has_association ? job.account : "";
    const auto accounts =
        is_nested && cluster.limits ? cluster.limits->lineage(account) : std::vector{account};
    if (!partition.allow_accounts.empty()) {
        return any_among(accounts, partition.allow_accounts) ? Refusal::none : Refusal::account;
    }
    return any_among(accounts, partition.deny_accounts) ? Refusal::denied_account : Refusal::none;
}

}  // namespace

Submission submission_with(const Caller& caller, const Partition& partition, const std::string& account,
                           const std::string& qos, const Cluster& cluster) {
    Submission job{&caller, &partition, to_lower(account), qos};
    if (account.empty() && cluster.limits && cluster.limits->default_accounts.contains(caller.user)) {
        job.account = cluster.limits->default_accounts.at(caller.user);
    }
    job.qos = qos.empty() ? default_qos(association_of(job, cluster)) : qos;
    return job;
}

std::vector<Submission> submissions_with(const Caller& caller, const Partition& partition,
                                         const std::string& account, const std::string& qos,
                                         const Cluster& cluster) {
    std::vector<Submission> all{submission_with(caller, partition, account, qos, cluster)};
    if (!cluster.limits) {
        return all;
    }
    for (const std::string& name :
         account.empty() ? cluster.limits->own_accounts(caller.user) : std::vector{account}) {
        Submission job = submission_with(caller, partition, name, qos, cluster);
        const Association* own = association_of(job, cluster);
        std::vector<std::string> held = own != nullptr && qos.empty() ? own->qos : std::vector<std::string>{};
        held.insert(held.begin(), job.qos);
        for (std::string& one : held) {
            job.qos = std::move(one);
            const auto is_same = [&](const Submission& other) {
                return other.account == job.account && other.qos == job.qos;
            };
            if (own != nullptr && std::ranges::none_of(all, is_same)) {
                all.push_back(job);
            }
        }
    }
    return all;
}

Refusal user_refusal(const Submission& job, const Cluster& cluster) {
    const Partition& partition = *job.partition;
    const Caller& caller = *job.caller;
    const bool is_admin = cluster.is_admin(caller.user);
    if (caller.user == "root" && partition.refuses_root) {
        return Refusal::root;
    }
    if (partition.root_only && !is_admin) {
        return Refusal::not_root;
    }
    if (!partition.allow_groups.empty() && !is_admin && !any_among(caller.groups, partition.allow_groups)) {
        return Refusal::group;
    }
    const McsRules& mcs = cluster.config.mcs;
    return mcs.plugin == "group" && mcs.labels_every_job && !caller.user.empty() &&
                   !any_among(caller.groups, mcs.groups)
               ? Refusal::mcs_group
               : Refusal::none;
}

Refusal partition_refusal(const Submission& job, const Cluster& cluster) {
    const Partition& partition = *job.partition;
    Refusal refusal = job.is_accepted ? Refusal::none : user_refusal(job, cluster);
    refusal = refusal == Refusal::none ? account_refusal(job, cluster) : refusal;
    return refusal != Refusal::none                                               ? refusal
           : !is_selected(partition.allow_qos, job.qos)                           ? Refusal::qos
           : partition.allow_qos.empty() && is_among(partition.deny_qos, job.qos) ? Refusal::denied_qos
                                                                                  : Refusal::none;
}

RefusalText refusal_text(Refusal refusal, const Submission& job, const Cluster& cluster) {
    const Partition& partition = *job.partition;
    const std::string& name = partition.name;
    switch (refusal) {
    case Refusal::root:
        return {"takes_no_jobs_root"_msg, "partition_takes_no_jobs_root"_msg(name)};
    case Refusal::not_root:
        return {"for_root_only"_msg, "partition_for_root_only"_msg(name)};
    case Refusal::group:
        return {"for_groups"_msg(listed(partition.allow_groups)),
                "partition_for_groups"_msg(name, listed(partition.allow_groups))};
    case Refusal::mcs_group:
        return {"job_needs_one_groups_as"_msg(listed(cluster.config.mcs.groups)),
                "partition_needs_mcs_group"_msg(name, listed(cluster.config.mcs.groups))};
    case Refusal::account:
        return {"for_accounts"_msg(listed(partition.allow_accounts)),
                "partition_for_accounts"_msg(name, listed(partition.allow_accounts))};
    case Refusal::denied_account:
        return {"refuses_account"_msg(job.account), "partition_refuses_account"_msg(name, job.account)};
    case Refusal::qos:
        return {"for_qos"_msg(listed(partition.allow_qos)),
                "partition_for_qos"_msg(name, listed(partition.allow_qos))};
    case Refusal::denied_qos:
        return {"refuses_qos"_msg(job.qos), "partition_refuses_qos"_msg(name, job.qos)};
    case Refusal::none:
        break;
    }
    return {};
}

RefusalText state_refusal(const Partition& partition) {
    const std::string& state = partition.state;
    const auto with = [&](const Message& plain, const Message& word) {
        return RefusalText{plain, "partition_3"_msg(partition.name, word)};
    };
    return state == "drain"      ? with("draining"_msg, "draining_2"_msg)
           : state == "down"     ? with("down"_msg, "down_2"_msg)
           : state == "inactive" ? with("inactive"_msg, "inactive_2"_msg)
                                 : with("partition_in_state"_msg(state), verbatim(state));
}

Message association_refusal(const Submission& job, const Cluster& cluster) {
    if (!cluster.limits) {
        return {};
    }
    const Association* own = association_of(job, cluster);
    if (own == nullptr && cluster.config.enforces_accounts) {
        return job.account.empty() ? "you_have_no_slurm_account"_msg
                                   : "you_may_not_use_account"_msg(job.account);
    }
    const Qos* qos = qos_of(job, cluster);
    if (!job.qos.empty() && qos == nullptr) {
        return "there_no_qos"_msg(job.qos);
    }
    if (qos != nullptr && qos->is_relative && partition_with(*qos, cluster) != nullptr) {
        return "qos_relative_partition_so_no"_msg(qos->name);
    }
    if (own != nullptr && cluster.config.enforces_qos && !cluster.is_admin(job.caller->user) &&
        !is_among(own->qos, job.qos)) {
        return "your_account_may_not_use"_msg(job.qos, listed(own->qos));
    }
    return {};
}

bool is_for_everyone(const Partition& partition) {
    return !partition.root_only && partition.allow_groups.empty() && partition.allow_accounts.empty() &&
           partition.allow_qos.empty();
}

Message restriction_of(const Partition& partition) {
    return partition.root_only                 ? "only_for_root"_msg
           : !partition.allow_groups.empty()   ? "only_for_groups"_msg(listed(partition.allow_groups))
           : !partition.allow_accounts.empty() ? "only_for_accounts"_msg(listed(partition.allow_accounts))
           : !partition.allow_qos.empty()      ? "only_for_qos"_msg(listed(partition.allow_qos))
                                               : Message();
}

bool needs_reservation(const Submission& job, const Cluster& cluster) {
    const Qos* qos = qos_of(job, cluster);
    return job.partition->needs_reservation || (qos != nullptr && qos->needs_reservation);
}

bool may_use(const Reservation& reservation, const Submission& job, const Cluster& cluster) {
    const bool has_list = !reservation.users.empty() || !reservation.groups.empty() ||
                          !reservation.accounts.empty() || !reservation.qos.empty() ||
                          !reservation.allowed_partitions.empty();
    // What we do not know of the job could be on a list of those who may not.
    const bool is_known =
        !job.caller->user.empty() && (reservation.qos.empty() || !job.qos.empty()) &&
        (reservation.accounts.empty() || !job.account.empty() || !cluster.config.has_database);
    if (!has_list || !is_known || reservation.has_flag("TIME_FLOAT")) {
        return false;
    }
    const bool covers_sub_accounts = cluster.limits && cluster.config.enforces_accounts;
    return admits(reservation.users, {job.caller->user}) && admits(reservation.groups, job.caller->groups) &&
           admits(reservation.qos, {job.qos}) &&
           admits(reservation.allowed_partitions, {job.partition->name}) &&
           admits(reservation.accounts,
                  covers_sub_accounts ? cluster.limits->lineage(job.account) : std::vector{job.account});
}

std::optional<std::string> mcs_label_of(const Submission& job, const Cluster& cluster) {
    const McsRules& mcs = cluster.config.mcs;
    if (!job.mcs_label.empty()) {
        return job.mcs_label;
    }
    if (!mcs.labels_every_job || !mcs.separates_every_job || mcs.plugin == "label") {
        return std::nullopt;
    }
    const auto group = std::ranges::find_if(
        mcs.groups, [&](const std::string& name) { return is_among(job.caller->groups, name); });
    return mcs.plugin == "user"        ? job.caller->user
           : mcs.plugin == "account"   ? job.account
           : group != mcs.groups.end() ? *group
                                       : "";
}

bool may_take_label(const std::string& label, const Caller& caller, const std::optional<std::string>& account,
                    const Cluster& cluster) {
    const McsRules& mcs = cluster.config.mcs;
    if (mcs.plugin != "account") {
        return mcs.plugin == "user" ? label == caller.user
                                    : mcs.plugin == "group" && is_among(caller.groups, label);
    }
    if (account) {
        return label == *account;
    }
    return cluster.limits && is_among(cluster.limits->own_accounts(caller.user), label);
}

bool depends_on_caller(const Cluster& cluster) {
    const auto is_kept = [](const Node& node) { return !node.owner.empty() || !node.mcs_label.empty(); };
    const auto is_active = [&](const Reservation& reservation) {
        return reservation.is_active(cluster.time);
    };
    const auto is_restricted = [](const Partition& partition) {
        return partition.one_user_a_node || partition.refuses_root || !is_for_everyone(partition);
    };
    return cluster.goes_by_associations() || cluster.config.preempts || !cluster.config.mcs.plugin.empty() ||
           std::ranges::any_of(cluster.nodes, is_kept) ||
           std::ranges::any_of(cluster.reservations, is_active) ||
           std::ranges::any_of(cluster.partitions, is_restricted);
}

}  // namespace gpu_report
