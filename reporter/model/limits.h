// The limits of slurmdbd that decide whether a job may start.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

// Amounts by Slurm's names for them: cpu, mem (MiB), node, gres/gpu, gres/gpu:a100.
using Resources = std::map<std::string, double, std::less<>>;

// Reads "cpu=4,mem=8G,gres/gpu=2", leaving out what it cannot.
Resources parse_resources(std::string_view text);

// Of any type or of one, and not gres/gpumem or gres/gpuutil.
inline bool is_gpu_resource(std::string_view name) {
    return name == "gres/gpu" || name.starts_with("gres/gpu:");
}

// These stand among Slurm's resources in limits. Each job has one of each.
constexpr const char* k_running_jobs = "jobs";
constexpr const char* k_submitted_jobs = "submitted";
constexpr const char* k_wall_time = "wall";

// Those of a QOS or an association.
struct LimitSet {
    std::optional<Seconds> max_wall;
    Resources per_job;
    Resources per_node;
    Resources per_user;
    Resources per_account;
    Resources in_all;
    Resources least_per_job = {};
    // In minutes, times the amount that is held:
    Resources minutes_per_job = {};
    Resources running_minutes = {};  // that running jobs have left
    Resources minutes = {};          // that have been used
    Resources running_minutes_per_user = {};
    Resources running_minutes_per_account = {};
};

// What the controller counts against the totals of a QOS or an association.
struct LimitUse {
    Resources in_all;
    Resources running_minutes;
    Resources minutes;  // with decay and UsageFactor
};

// The limits that these percentages of `whole` come to.
LimitSet absolute_limits(LimitSet percentages, const Resources& whole);

struct Qos {
    std::string name;
    LimitSet limits;
    bool outranks_partition_qos = false;
    bool outranks_partition_time = false;
    bool outranks_partition_min_nodes = false;
    bool outranks_partition_max_nodes = false;
    bool needs_reservation = false;
    bool is_relative = false;  // its limits on resources are in percent
    double usage_factor = 1;
    bool plans_with_usage_factor = false;  // UsageFactorSafe
    bool never_decays = false;
    std::optional<double> limit_factor = {};  // for the limits of its jobs' associations
    std::vector<std::string> preempts = {};
    std::string preempt_mode = {};  // in lower case; empty for the cluster's
    std::optional<Seconds> preempt_exempt_time = {};
    std::optional<LimitUse> use = {};  // if it was read
};

struct Association {
    std::string account;
    std::string user;       // empty for the account's own
    std::string partition;  // empty for any
    std::string parent;
    std::vector<std::string> qos;
    std::string default_qos;
    LimitSet limits;
    std::optional<LimitUse> use = {};  // if it was read
    std::optional<double> fair_share = {};
};

struct Limits {
    std::map<std::string, std::string> default_accounts;           // by user
    std::map<std::string, std::vector<std::string>> coordinators;  // by account
    std::vector<Association> associations;
    std::vector<Qos> qos;
    bool is_partial = false;  // Slurm or the site hides the associations of others
    std::optional<Time>
        time;  // at which a sidecar read them, which it does less often than it reads the jobs

    // The account and those above it, nearest first.
    std::vector<std::string> lineage(std::string account) const;
    const Association* find(std::string_view account, std::string_view user,
                            std::string_view partition) const;
    const Qos* find_qos(std::string_view name) const;
    // A job's own QOS and its partition's, the one whose limits come first in front.
    std::vector<const Qos*> ranked_qos(std::string_view of_job, std::string_view of_partition) const;
    // Those that the user has an association with, the default one first.
    std::vector<std::string> own_accounts(const std::string& user) const;
    // The user's own and those above them.
    std::vector<std::string> accounts_of(const std::string& user) const;
    // Those that the user coordinates. The right covers their sub-accounts too.
    std::vector<std::string> accounts_led_by(const std::string& user) const;
};

}  // namespace gpu_report
