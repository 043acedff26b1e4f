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
            throw SourceError("slurmdbd shows you no associations");
        }
        // Newer releases of Slurm hide even the accounts above the caller.
        if (limits.is_partial && limits.find("root", "", "") == nullptr && has_limits) {
            warnings.emplace_back(
                "the limits of your accounts were not checked, because slurmdbd hides them "
                "(PrivateData=users)");
        }
        cluster.limits = std::move(limits);
    } catch (const SourceError& error) {
        warnings.push_back((has_limits ? "QOS and association limits"
                                       : "your accounts and QOS, which may give you reserved GPUs,") +
                           std::string(" were not checked: ") + error.what());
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
        warnings.push_back(std::string("it is not known how much of the limits has been used: ") +
                           error.what());
    }
    try {
        if (needs.with_fair_share && cluster.config.has_fair_share) {
            read_fair_shares(client, user, limits);
        }
    } catch (const SourceError& error) {
        warnings.push_back(std::string("the fair-share is not known: ") + error.what());
    }
}

}  // namespace gpu_report
