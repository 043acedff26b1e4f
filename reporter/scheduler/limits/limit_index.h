// Which limits apply to whose jobs, and what counts against them. This follows acct_policy.c in Slurm's
// source.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "reporter/model/cluster.h"

namespace gpu_report {

struct JobOwner {
    std::string user;
    std::string account;
    std::string qos;
    const Partition* partition = nullptr;

    bool operator<(const JobOwner& other) const {
        return std::tie(user, account, qos, partition) <
               std::tie(other.user, other.account, other.qos, other.partition);
    }
};

// In the first of its partitions.
JobOwner owner_of(const Job& job, const Cluster& cluster);

// Those that concern one job alone come first.
enum class LimitKind {
    wall_time,
    per_node,
    per_job,
    least_per_job,
    minutes_per_job,
    per_user,
    per_account,
    in_all,
    minutes,
    running_minutes,
    running_minutes_per_user,
    running_minutes_per_account,
};

constexpr bool counts_holdings(LimitKind kind) {
    return kind >= LimitKind::per_user && kind <= LimitKind::in_all;
}

constexpr bool counts_minutes(LimitKind kind) {
    return kind == LimitKind::minutes_per_job || kind >= LimitKind::minutes;
}

// Of the jobs that share a limit.
struct LimitCount {
    Resources held;
    Resources committed_minutes;  // until their time limits
    std::optional<Resources> used_minutes;
    bool is_partial = false;  // some of the jobs are private, and the controller's own count is too
    std::vector<const Job*> running;
    std::set<std::string> nodes = {};  // of those, each of which counts once
};

struct Limit {
    enum Holder { qos, user, account };

    Holder holder = qos;
    std::string name = {};  // of the QOS or the account
    LimitKind kind = LimitKind::in_all;
    std::string resource = {};
    double most = 0;
    const LimitCount* count = nullptr;  // null if it concerns one job alone
    bool never_decays = false;

    bool is_per_user() const {
        return kind == LimitKind::per_user || kind == LimitKind::running_minutes_per_user;
    }
    bool is_per_account() const {
        return kind == LimitKind::per_account || kind == LimitKind::running_minutes_per_account;
    }
    // Nothing if what counts against it is not known.
    std::optional<double> held() const;
    std::optional<double> committed_minutes() const;
    std::optional<double> used_minutes() const;
    bool can_be_checked() const;
};

class LimitIndex {
public:
    explicit LimitIndex(const Cluster& cluster);
    LimitIndex(const LimitIndex&) = delete;
    LimitIndex& operator=(const LimitIndex&) = delete;
    ~LimitIndex() = default;

    // In the order of their kinds. None if the site enforces none, or they were not read.
    const std::vector<Limit>& limits_of(const JobOwner& owner);
    const Cluster& cluster() const { return m_cluster; }

private:
    // A QOS or an association, with the limits that it sets.
    struct Level {
        Limit::Holder holder;
        std::string name;
        const LimitSet* limits;
        const std::optional<LimitUse>* use;
        const Qos* qos = nullptr;
    };

    const Association* association(const std::string& account, const std::string& user,
                                   const std::string& partition) const;
    std::vector<Level> levels_of(const JobOwner& owner) const;
    LimitCount& count_of(const Level& level, LimitKind kind, const JobOwner& owner);
    void count_jobs();
    void add_limits(const Level& level, double factor, const JobOwner& owner, std::vector<Limit>& limits);

    const Cluster& m_cluster;
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Association*>
        m_associations;
    std::map<std::tuple<const LimitSet*, LimitKind, std::string>, LimitCount> m_counts;
    bool m_has_counted = false;
    std::map<JobOwner, std::vector<Limit>> m_limits;
};

// The one whose size the percentages of a relative QOS refer to. Without one, they refer to the cluster's.
const Partition* partition_with(const Qos& qos, const Cluster& cluster);

// 0 if there is none of it.
double amount_of(const Resources& resources, std::string_view name);

// What a running job holds, or a pending one asks for.
Resources resources_of(const Job& job);

}  // namespace gpu_report
