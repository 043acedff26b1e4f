#include "reporter/scheduler/limits/limit_index.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr auto k_limit_lists = std::to_array<std::pair<LimitKind, Resources LimitSet::*>>({
    {LimitKind::per_node, &LimitSet::per_node},
    {LimitKind::per_job, &LimitSet::per_job},
    {LimitKind::least_per_job, &LimitSet::least_per_job},
    {LimitKind::minutes_per_job, &LimitSet::minutes_per_job},
    {LimitKind::per_user, &LimitSet::per_user},
    {LimitKind::per_account, &LimitSet::per_account},
    {LimitKind::in_all, &LimitSet::in_all},
    {LimitKind::minutes, &LimitSet::minutes},
    {LimitKind::running_minutes, &LimitSet::running_minutes},
    {LimitKind::running_minutes_per_user, &LimitSet::running_minutes_per_user},
    {LimitKind::running_minutes_per_account, &LimitSet::running_minutes_per_account},
});

bool is_total(LimitKind kind) {
    return kind >= LimitKind::in_all && kind <= LimitKind::running_minutes;
}

// The first level that sets a limit decides, except that the totals of associations all apply.
bool is_overruled(const Limit& limit, const std::vector<Limit>& earlier) {
    return std::ranges::any_of(earlier, [&](const Limit& other) {
        return other.kind == limit.kind && other.resource == limit.resource &&
               (other.holder == Limit::qos || limit.kind < LimitKind::in_all);
    });
}

void count_job(const Job& job, const Resources& held, double minutes_left, LimitCount& count) {
    count.held[k_submitted_jobs] += static_cast<double>(job.request.tasks);
    if (job.is_running()) {
        count.running.push_back(&job);
        for (const auto& [resource, amount] : held) {
            count.held[resource] += amount;
            count.committed_minutes[resource] += amount * minutes_left;
        }
        std::ranges::move(hosts_in(job.nodes), std::inserter(count.nodes, count.nodes.end()));
        count.held["node"] = static_cast<double>(count.nodes.size());
    }
}

}  // namespace

JobOwner owner_of(const Job& job, const Cluster& cluster) {
    const std::string_view partitions = job.info.partition;
    return {job.info.user, job.info.account, job.info.qos,
            cluster.find_partition(partitions.substr(0, partitions.find(',')))};
}

std::optional<double> Limit::held() const {
    return count == nullptr || count->is_partial ? std::nullopt
                                                 : std::optional(amount_of(count->held, resource));
}

std::optional<double> Limit::committed_minutes() const {
    return held() ? std::optional(amount_of(count->committed_minutes, resource)) : std::nullopt;
}

std::optional<double> Limit::used_minutes() const {
    return count != nullptr && count->used_minutes ? std::optional(amount_of(*count->used_minutes, resource))
                                                   : std::nullopt;
}

bool Limit::can_be_checked() const {
    return count == nullptr || (kind == LimitKind::minutes ? used_minutes() : held()).has_value();
}

LimitIndex::LimitIndex(const Cluster& cluster) : m_cluster(cluster) {
    if (cluster.limits) {
        for (const Association& one : cluster.limits->associations) {
            m_associations.try_emplace({one.account, one.user, one.partition}, &one);
        }
    }
}

const Association* LimitIndex::association(const std::string& account, const std::string& user,
                                           const std::string& partition) const {
    auto found = m_associations.find({account, user, partition});
    found = found == m_associations.end() ? m_associations.find({account, user, ""}) : found;
    return found == m_associations.end() ? nullptr : found->second;
}

std::vector<LimitIndex::Level> LimitIndex::levels_of(const JobOwner& owner) const {
    constexpr size_t k_most_levels = 100;  // in case the accounts form a ring
    const Partition* partition = owner.partition;
    std::vector<Level> levels;
    for (const Qos* qos :
         m_cluster.limits.value().ranked_qos(owner.qos, partition != nullptr ? partition->qos : "")) {
        if (levels.empty() || levels.front().qos != qos) {
            levels.push_back({Limit::qos, qos->name, &qos->limits, &qos->use, qos});
        }
    }
    const std::string account = to_lower(owner.account);
    if (const Association* own =
            association(account, owner.user, partition != nullptr ? partition->name : "");
        own != nullptr && !owner.user.empty()) {
        levels.push_back({Limit::user, account, &own->limits, &own->use});
    }
    for (const Association* shared = association(account, "", "");
         shared != nullptr && levels.size() < k_most_levels; shared = association(shared->parent, "", "")) {
        levels.push_back({Limit::account, shared->account, &shared->limits, &shared->use});
    }
    return levels;
}

LimitCount& LimitIndex::count_of(const Level& level, LimitKind kind, const JobOwner& owner) {
    const bool is_per_user = Limit{.kind = kind}.is_per_user();
    const auto [entry, is_new] = m_counts.try_emplace({level.limits,
                                                       is_total(kind) ? LimitKind::in_all
                                                       : is_per_user  ? LimitKind::per_user
                                                                      : LimitKind::per_account,
                                                       is_total(kind) ? ""
                                                       : is_per_user  ? owner.user
                                                                      : to_lower(owner.account)});
    if (is_new) {
        // A job in a sub-account that is hidden counts against the account, and cannot be traced to it.
        entry->second.is_partial = (m_cluster.lacks_jobs && level.holder != Limit::user && !is_per_user) ||
                                   (m_cluster.limits.value().is_partial && level.holder == Limit::account);
    }
    return entry->second;
}

void LimitIndex::count_jobs() {
    std::map<JobOwner, std::vector<LimitCount*>> counts;
    for (const Job& job : m_cluster.jobs) {
        if (!job.is_running() && !job.is_waiting()) {
            continue;
        }
        const auto [own, is_new] = counts.try_emplace(owner_of(job, m_cluster));
        for (const Level& level : is_new ? levels_of(own->first) : std::vector<Level>{}) {
            for (const auto& [kind, list] : k_limit_lists) {
                if (kind < LimitKind::per_user || (level.limits->*list).empty()) {
                    continue;
                }
                if (LimitCount* count = &count_of(level, kind, own->first);
                    std::ranges::count(own->second, count) == 0) {
                    own->second.push_back(count);
                }
            }
        }
        const Resources held = job.is_running() && !own->second.empty() ? resources_of(job) : Resources{};
        const Seconds left =
            std::clamp<Seconds>(job.end.value_or(k_max_time) - m_cluster.time, 0, k_no_real_limit);
        for (LimitCount* count : own->second) {
            count_job(job, held, static_cast<double>(left) / k_minute, *count);
        }
    }
}

void LimitIndex::add_limits(const Level& level, double factor, const JobOwner& owner,
                            std::vector<Limit>& limits) {
    const Partition* base = level.qos != nullptr ? partition_with(*level.qos, m_cluster) : nullptr;
    const LimitSet set =
        level.qos != nullptr && level.qos->is_relative
            ? absolute_limits(*level.limits, base != nullptr ? base->resources : m_cluster.resources)
            : *level.limits;
    const auto add = [&](LimitKind kind, const std::string& resource, double most) {
        Limit limit{level.holder,
                    level.name,
                    kind,
                    resource,
                    most,
                    nullptr,
                    level.qos != nullptr && level.qos->never_decays};
        // Of an account's limits only the totals bind, for its users inherit the rest.
        if ((level.holder == Limit::account && kind < LimitKind::in_all) || is_overruled(limit, limits)) {
            return;
        }
        if (kind >= LimitKind::per_user) {
            if (!std::exchange(m_has_counted, true)) {
                count_jobs();
            }
            LimitCount& count = count_of(level, kind, owner);
            if (const std::optional<LimitUse>& use = *level.use; use && is_total(kind)) {
                // The sidecar reads the controller's counts less often than the jobs.
                count = {count.is_partial ? use->in_all : count.held,
                         use->running_minutes,
                         use->minutes,
                         false,
                         std::move(count.running),
                         std::move(count.nodes)};
            }
            limit.count = &count;
        }
        limits.push_back(std::move(limit));
    };
    if (set.max_wall) {
        add(LimitKind::wall_time, k_wall_time, static_cast<double>(*set.max_wall) / k_minute);
    }
    for (const auto& [kind, list] : k_limit_lists) {
        for (const auto& [resource, most] : set.*list) {
            const bool is_scaled = level.holder != Limit::qos && !counts_minutes(kind) &&
                                   resource != k_running_jobs && resource != k_submitted_jobs;
            add(kind, resource, is_scaled ? std::floor(most * factor) : most);
        }
    }
}

const std::vector<Limit>& LimitIndex::limits_of(const JobOwner& owner) {
    const auto [entry, is_new] = m_limits.try_emplace(owner);
    if (is_new && m_cluster.limits && m_cluster.config.enforces_limits) {
        std::optional<double> factor;
        for (const Level& level : levels_of(owner)) {
            factor = factor || level.qos == nullptr ? factor : level.qos->limit_factor;
            add_limits(level, factor.value_or(1), owner, entry->second);
        }
        std::ranges::stable_sort(entry->second, {}, &Limit::kind);
    }
    return entry->second;
}

const Partition* partition_with(const Qos& qos, const Cluster& cluster) {
    const auto found = std::ranges::find_if(cluster.partitions, [&](const Partition& partition) {
        return equals_ignoring_case(partition.qos, qos.name);
    });
    return found == cluster.partitions.end() ? nullptr : &*found;
}

double amount_of(const Resources& resources, std::string_view name) {
    const auto found = resources.find(name);
    return found == resources.end() ? 0 : found->second;
}

Resources resources_of(const Job& job) {
    Resources resources = parse_resources(job.tres);
    resources[k_running_jobs] = 1;
    return resources;
}

}  // namespace gpu_report
