// Whether the limits let a job start now.
#pragma once

#include "reporter/scheduler/limits/limit_index.h"

namespace gpu_report {

struct LimitRequest {
    JobOwner owner;
    Resources in_all;
    Resources per_node;
    std::optional<Seconds> time;          // absent: no limit
    int64_t new_jobs = 0;                 // that are yet to be submitted
    std::vector<const Node*> nodes = {};  // if they are chosen
    bool shares_nodes = true;             // with other jobs under the same limit, which then count once
};

struct Breach {
    const Limit* limit = nullptr;
    double wanted = 0;
    bool is_temporary = false;  // it passes as other jobs end, or as usage decays

    // The running job after whose time limit there is room, if there is one that we can see.
    const Job* lasts_until() const;
};

// Those that will never pass come first.
std::vector<Breach> find_breaches(const LimitRequest& request, LimitIndex& index);

// How long the job can run within a limit in minutes, beside the jobs that run. Nothing if it does not count.
std::optional<Seconds> time_left_under(const Limit& limit, const LimitRequest& request,
                                       const Cluster& cluster);

// The most GPUs that further jobs may hold, and the limit that sets it. Nothing if none does.
std::optional<std::pair<double, const Limit*>> gpus_left_under_limits(const JobOwner& owner,
                                                                      LimitIndex& index);

// Slurm's "billing" resource, for a job that holds these.
double billing_of(const Resources& resources, const Partition& partition, const SlurmConfig& config);

}  // namespace gpu_report
