// What will Slurm still let me use?
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/scheduler/request/job_request.h"
#include "reporter/util/time_text.h"

namespace gpu_report {

// The limits on GPUs that one account, association or QOS sets. What is absent is not limited, or not known.
struct GpuAllowance {
    std::string cluster;
    std::string account;  // empty for a QOS that all accounts share
    std::string qos;
    std::string user;  // if it is this user's alone
    std::string type;  // empty for all GPUs together

    std::optional<double> limit_hours = {};
    std::optional<double> used_hours = {};
    std::optional<double> committed_hours = {};
    std::optional<double> most_gpus = {};
    std::optional<double> held_gpus = {};
    std::optional<double> most_gpus_a_job = {};
    std::optional<double> most_gpus_a_node = {};
    std::optional<double> most_hours_a_job = {};
    std::optional<double> most_committed_hours = {};
    std::optional<double> fair_share = {};
    bool never_decays = false;
    std::optional<double> lasting_rate = {};  // set by those who ask lasting_rate_of()

    std::optional<double> left_hours() const;
    std::optional<double> left_gpus() const;
};

// One on something else that a GPU job needs, such as CPUs or billing units. Minutes are given as hours.
struct OtherLimit {
    std::string cluster;
    std::string account;
    std::string qos;
    std::string user;
    std::string resource;
    Message text;
    double most = 0;
    bool is_shared = false;      // by several jobs, so that some of it is left
    std::optional<double> used;  // with what is committed to running jobs

    std::optional<double> left() const;
    bool operator==(const OtherLimit&) const = default;
};

struct AllocationReport {
    std::vector<GpuAllowance> rows;
    std::vector<OtherLimit> other_limits;
    std::vector<std::string> accounts;  // with those above them
    std::vector<Message> notes;         // sentences
};

// Only the limits that bind such jobs count. Empty lists select everything.
struct AllocationFilter {
    std::vector<std::string> accounts = {};
    std::vector<std::string> qos = {};
    NodeFilter place = {};

    bool is_of_some_jobs() const {
        return !qos.empty() || !place.types.empty() || !place.partitions.empty() || !place.nodes.empty();
    }
};

// Adds those of the user's associations, or with no user those of the accounts alone.
void find_allocations(const Cluster& cluster, const std::string& user, const AllocationFilter& filter,
                      AllocationReport& report);

// The GPU-hours a day at which its limit is never passed, from now until Slurm resets the usage, or else to
// the end of `rest`. If usage decays, it is the rate that can go on for ever.
std::optional<double> lasting_rate_of(const GpuAllowance& row, const SlurmConfig& config, Window rest,
                                      const TimeZone& zone);

}  // namespace gpu_report
