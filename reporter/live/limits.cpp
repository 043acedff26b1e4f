#include "reporter/live/limits.h"

#include "reporter/live/placement.h"
#include "reporter/slurm/limit_use.h"
#include "reporter/slurm/sacctmgr.h"

namespace gpu_report {

void add_limits(SlurmClient& client, const LiveNeeds& needs, Cluster& cluster, Warnings& warnings) {
    const bool is_for_access = needs.limits == LimitQuery::if_they_decide_access;
    if (!cluster.config.has_database || needs.limits == LimitQuery::none ||
        (is_for_access && !needs_associations(cluster))) {
        return;
    }
    const bool has_limits =
        !is_for_access || (cluster.goes_by_associations() && !cluster.is_admin(cluster.caller.user));
    try {
        Limits limits = read_limits(client, cluster.config, needs.user_on(cluster));
        if (limits.associations.empty()) {
            throw SourceError("slurmdbd_shows_you_no_associations"_msg);
        }
        // Newer releases of Slurm hide even the accounts above the caller.
        if (limits.is_partial && limits.find("root", "", "") == nullptr && has_limits) {
            warnings.emplace_back("limits_of_your_accounts_hidden"_msg);
        }
        cluster.limits = std::move(limits);
    } catch (const SourceError& error) {
        warnings.push_back(
            joined({has_limits ? "qos_and_association_limits_were"_msg : "your_accounts_and_qos_which"_msg,
                    message_of(error)},
                   ": "));
    }
    if (cluster.limits && has_limits) {
        add_limit_use(client, cluster, needs, *cluster.limits, warnings);
    }
}

void add_limit_use(SlurmClient& client, const Cluster& cluster, const LiveNeeds& needs, Limits& limits,
                   Warnings& warnings, bool is_for_viewers) {
    const auto counts_minutes = [](const auto& holder) {
        return !holder.limits.minutes.empty() || !holder.limits.running_minutes.empty();
    };
    const std::string user = needs.limits == LimitQuery::of_everyone ? "" : needs.user_on(cluster);
    // Hidden jobs or associations leave too little to count an account's jobs by, and the sidecar may hide
    // both.
    const bool may_lack_jobs = cluster.config.jobs_are_private || limits.is_partial || is_for_viewers;
    try {
        if (cluster.config.enforces_limits && client.format() > 1 &&
            (may_lack_jobs || std::ranges::any_of(limits.associations, counts_minutes) ||
             std::ranges::any_of(limits.qos, counts_minutes))) {
            read_limit_use(client, distinct(limits.accounts_of(user)), limits);
        }
    } catch (const SourceError& error) {
        warnings.push_back("not_known_how_much_limits"_msg(message_of(error)));
    }
    try {
        if (needs.with_fair_share && cluster.config.has_fair_share) {
            read_fair_shares(client, user, limits);
        }
    } catch (const SourceError& error) {
        warnings.push_back("fair_share_not_known"_msg(message_of(error)));
    }
}

}  // namespace gpu_report
