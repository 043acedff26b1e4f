#include "reporter/query/access_policy.h"

#include <algorithm>
#include <utility>

#include "reporter/query/scoped_cluster.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// By name or by uid.
bool are_all(const std::vector<std::string>& users, const std::string& user) {
    return std::ranges::all_of(users,
                               [&](const std::string& one) { return one == user || find_user(one) == user; });
}

}  // namespace

Viewer Viewer::self(const Settings& settings) {
    const std::string user = current_user();
    return {user, is_root() || is_listed(user, settings.admins), true};
}

AccessPolicy::AccessPolicy(const Settings& settings, Viewer viewer, SitePrivacy site,
                           AccountsLed accounts_led)
    : m_settings(settings),
      m_viewer(std::move(viewer)),
      m_site(site),
      m_accounts_led(accounts_led ? std::move(*accounts_led) : std::vector<std::string>{}),
      m_knows_accounts_led(accounts_led.has_value()) {}

bool AccessPolicy::hides_live_jobs(const Cluster& cluster) const {
    return cluster.config.jobs_are_private || m_settings.keep_private.value_or(false);
}

bool AccessPolicy::hides_live_usage(const Cluster& cluster) const {
    return cluster.config.usage_is_private || m_settings.keep_private.value_or(false);
}

// Until slurmdbd has told its setting, they count as private.
bool AccessPolicy::hides_associations(const Cluster& cluster) const {
    const std::optional<PrivateData>& database = m_site.slurm.database;
    return cluster.config.hides_associations() || !database || database->hides_associations();
}

bool AccessPolicy::hides_part_of(const Cluster& cluster) const {
    return !sees_everything() &&
           (hides_live_jobs(cluster) || cluster.config.nodes_are_private ||
            cluster.config.reservations_are_private || (cluster.limits && hides_associations(cluster)));
}

std::shared_ptr<const Cluster> AccessPolicy::visible_part(std::shared_ptr<const Cluster> cluster) const {
    if (m_viewer.is_self) {
        return cluster;
    }
    if (!sees_everything() && cluster->config.nodes_are_private) {
        throw AccessError("only_admins_may_see_nodes"_msg(cluster->name));
    }
    const auto part = std::make_shared<Cluster>(*cluster);
    part->caller = {m_viewer.user, groups_of(m_viewer.user)};
    if (!sees_everything() && part->config.reservations_are_private) {
        hide_private_reservations(*part);
    }
    if (!sees_everything() && hides_live_usage(*part)) {
        hide_private_usage(*part);
    }
    if (!sees_everything() && hides_live_jobs(*part)) {
        hide_private_jobs(*part);
    } else if (!sees_everything() && hides_associations(*part)) {
        hide_private_associations(*part);
    }
    return part;
}

bool AccessPolicy::shows_only_mine() const {
    return m_settings.only_mine && !m_viewer.is_admin;
}

Cluster AccessPolicy::exported_part(const std::shared_ptr<const Cluster>& cluster) const {
    Cluster part = *visible_part(cluster);
    if (shows_only_mine()) {
        hide_private_jobs(part);
    }
    // A peer must hide from its own visitors what this sidecar would.
    part.config.jobs_are_private = hides_live_jobs(part);
    part.config.usage_is_private = hides_live_usage(part);
    part.config.users_are_private = hides_associations(part);
    part.history.forget_users();
    return part;
}

void AccessPolicy::check_export(const Cluster& cluster) const {
    if (!sees_everything() && cluster.config.partitions_are_private) {
        throw AccessError("only_admins_may_see_partitions"_msg(cluster.name));
    }
}

bool AccessPolicy::history_is_private() const {
    return !m_viewer.is_self &&
           (m_site.is_known_to_hide_history() || (!m_site.keep_private && !m_site.slurm.database));
}

Message AccessPolicy::since_history_is_private(const Message& consequence) const {
    const bool is_known = m_only_user || m_site.is_known_to_hide_history();
    return joined({is_known ? "jobs_private_here"_msg : "jobs_count_as_private_until"_msg, consequence},
                  ", ");
}

void AccessPolicy::narrow_to(const std::string& user) {
    if (const auto scope = history_scope(); !scope || !scope->has_all_of_user(user)) {
        throw AccessError(since_history_is_private("so_you_may_see_only"_msg));
    }
    m_only_user = user;
}

std::optional<AccessScope> AccessPolicy::history_scope() const {
    AccessScope scope;
    if (m_only_user) {
        scope.user = m_only_user;
    } else if (!sees_everything() && history_is_private()) {
        if (m_viewer.user.empty()) {
            return std::nullopt;
        }
        scope.user = m_viewer.user;
        scope.accounts = m_accounts_led;
    }
    if (!sees_everything() && m_site.slurm.controller.nodes_are_private) {
        scope.nodes_of = m_viewer.user;
    }
    return scope;
}

AccessScope AccessPolicy::required_history_scope() const {
    if (auto scope = history_scope()) {
        return std::move(*scope);
    }
    throw AccessError(since_history_is_private("so_you_must_be_logged"_msg));
}

void AccessPolicy::check_people(const Report& report, const Options& options, bool only_mine) const {
    if (options.has("me") && m_viewer.user.empty()) {
        throw AccessError("me_needs_you_be_logged"_msg);
    }
    if (!report.is_live || are_all(options.list("user"), m_viewer.user)) {
        return;
    }
    if (report.answers_as_user && !m_viewer.is_admin) {
        throw AccessError("only_admins_may_ask_for_another"_msg);
    }
    if (!report.answers_as_user && only_mine) {
        throw AccessError("only_your_own_jobs_shown"_msg);
    }
}

void AccessPolicy::check(const LiveNeeds& needs, const Cluster& cluster) const {
    if (needs.needs_login && m_viewer.user.empty()) {
        throw AccessError("log_in_see_your_allocation"_msg);
    }
    const bool lacks_associations = cluster.limits && cluster.limits->is_partial;
    if ((cluster.lacks_jobs || lacks_associations) && !are_all(needs.whole_users, cluster.caller.user)) {
        throw AccessError(cluster.lacks_jobs ? "jobs_private_on_so_you"_msg(cluster.name)
                                             : "associations_private_on_so_you"_msg(cluster.name));
    }
}

void AccessPolicy::check(const HistoryNeeds& needs, const UsageContext& context, Warnings& warnings) const {
    const AccessScope& scope = context.scope;
    const UsageFilter& filter = needs.filter;
    if (needs.is_of_whole_cluster && !scope.is_everything()) {
        const Message consequence = "so_only_admins_may_see"_msg;
        throw AccessError(scope.user ? since_history_is_private(consequence)
                                     : joined({"nodes_private_here"_msg, consequence}, ", "));
    }
    const auto names_nodes = [&](const std::string& user) { return scope.has_nodes_of(user); };
    if (scope.nodes_of && (needs.tells_nodes_apart || !filter.nodes.empty()) &&
        (filter.users.empty() || !std::ranges::all_of(filter.users, names_nodes))) {
        throw AccessError("only_admins_may_see_which"_msg);
    }
    if (context.has_all_of(filter.users, filter.accounts) || !needs.is_total) {
        return;
    }
    if (!filter.users.empty() && scope.accounts.empty()) {
        throw AccessError(since_history_is_private("so_you_may_see_only"_msg));
    }
    for (const std::string& account : filter.accounts) {
        if (!context.has_all_of({}, {account})) {
            const Message refusal =
                since_history_is_private("so_only_coordinators_may_see"_msg(quote(account)));
            throw AccessError(m_knows_accounts_led ? refusal
                                                   : joined({"coordinators_unknown_now"_msg, refusal}, "; "));
        }
    }
    warnings.push_back(since_history_is_private(
        scope.accounts.empty() ? "so_this_shows_only_your"_msg
                               : "so_this_shows_only_your_own"_msg(listed(scope.accounts))));
}

}  // namespace gpu_report
