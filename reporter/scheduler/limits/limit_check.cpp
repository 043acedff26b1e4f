#include "reporter/scheduler/limits/limit_check.h"

#include <algorithm>
#include <cmath>

namespace gpu_report {
namespace {

const Qos* own_qos(const LimitRequest& request, const Cluster& cluster) {
    return cluster.limits ? cluster.limits->find_qos(request.owner.qos) : nullptr;
}

// What Slurm plans the job to take of a limit in minutes, for each minute of its time limit.
double rate_under(const Limit& limit, const LimitRequest& request, const Cluster& cluster) {
    const Qos* qos = own_qos(request, cluster);
    return (limit.resource == k_wall_time ? 1 : amount_of(request.in_all, limit.resource)) *
           (qos != nullptr && qos->plans_with_usage_factor ? qos->usage_factor : 1);
}

std::optional<Breach> breach_of_minutes(const Limit& limit, const LimitRequest& request,
                                        const Cluster& cluster) {
    const Qos* qos = own_qos(request, cluster);
    const SlurmConfig& config = cluster.config;
    const double wanted = rate_under(limit, request, cluster) *
                          (request.time ? static_cast<double>(*request.time) / k_minute : UINT32_MAX);
    const bool is_charged = qos == nullptr || qos->usage_factor != 0;
    const double used = is_charged && limit.kind == LimitKind::minutes ? limit.used_minutes().value_or(0) : 0;
    const double committed = is_charged ? limit.committed_minutes().value_or(0) : 0;
    // Without safe limits, a job starts as long as anything is left.
    const bool must_finish = limit.kind != LimitKind::minutes || config.has_safe_limits;
    if (wanted <= 0 || (must_finish ? wanted + committed + used <= limit.most : used < limit.most)) {
        return std::nullopt;
    }
    const bool decays = !limit.never_decays && (config.usage_half_life > 0 || !config.usage_reset.empty());
    return Breach{&limit, wanted, (must_finish ? wanted : 1) + (decays ? 0 : used) <= limit.most};
}

std::optional<Breach> breach_of(const Limit& limit, const LimitRequest& request, const Cluster& cluster) {
    const auto breach_if = [&](bool is_breached, double wanted) {
        return is_breached
                   ? std::optional(Breach{&limit, wanted, limit.count != nullptr && wanted <= limit.most})
                   : std::nullopt;
    };
    if (counts_minutes(limit.kind)) {
        return breach_of_minutes(limit, request, cluster);
    }
    if (limit.kind == LimitKind::wall_time) {
        const double minutes = static_cast<double>(request.time.value_or(0)) / k_minute;
        return breach_if(minutes > limit.most, minutes);
    }
    const double wanted =
        limit.resource == k_submitted_jobs
            ? static_cast<double>(request.new_jobs)
            : amount_of(limit.kind == LimitKind::per_node ? request.per_node : request.in_all,
                        limit.resource);
    if (limit.kind == LimitKind::least_per_job) {
        return breach_if(wanted < limit.most, wanted);
    }
    const double held = limit.count == nullptr ? 0 : amount_of(limit.count->held, limit.resource);
    // Jobs that share a node count it once. One that is not placed yet may share all that it can.
    const double shared =
        limit.count == nullptr || limit.resource != "node" || !request.shares_nodes ? 0
        : request.nodes.empty()
            ? std::min(held, wanted)
            : static_cast<double>(std::ranges::count_if(
                  request.nodes, [&](const Node* node) { return limit.count->nodes.contains(node->name); }));
    return breach_if(wanted > 0 && wanted + held - shared > limit.most, wanted);
}

}  // namespace

const Job* Breach::lasts_until() const {
    if (!is_temporary || !counts_holdings(limit->kind) || !limit->held()) {
        return nullptr;
    }
    std::vector<const Job*> jobs = limit->count->running;
    std::ranges::stable_sort(jobs, {}, [](const Job* job) { return job->end.value_or(k_max_time); });
    double excess = limit->held().value() + wanted - limit->most;
    for (const Job* job : jobs) {
        excess -= limit->resource == k_submitted_jobs ? 1 : amount_of(resources_of(*job), limit->resource);
        if (excess <= 0) {
            return job->end && job->time_limit ? job : nullptr;
        }
    }
    return nullptr;
}

std::vector<Breach> find_breaches(const LimitRequest& request, LimitIndex& index) {
    std::vector<Breach> breaches;
    for (const Limit& limit : index.limits_of(request.owner)) {
        if (const auto breach = breach_of(limit, request, index.cluster())) {
            breaches.push_back(*breach);
        }
    }
    std::ranges::stable_sort(breaches, {}, &Breach::is_temporary);
    return breaches;
}

std::optional<Seconds> time_left_under(const Limit& limit, const LimitRequest& request,
                                       const Cluster& cluster) {
    const double rate = counts_minutes(limit.kind) ? rate_under(limit, request, cluster) : 0;
    if (rate <= 0) {
        return std::nullopt;
    }
    const double taken = limit.committed_minutes().value_or(0) +
                         (limit.kind == LimitKind::minutes ? limit.used_minutes().value_or(0) : 0);
    return static_cast<Seconds>(std::clamp((limit.most - taken) / rate, 0.0, 1e9)) * k_minute;
}

std::optional<std::pair<double, const Limit*>> gpus_left_under_limits(const JobOwner& owner,
                                                                      LimitIndex& index) {
    std::optional<std::pair<double, const Limit*>> tightest;
    for (const Limit& limit : index.limits_of(owner)) {
        if (counts_holdings(limit.kind) && limit.resource == "gres/gpu" && limit.held()) {
            const double left = std::max(limit.most - limit.held().value(), 0.0);
            tightest = tightest && tightest->first <= left ? tightest : std::pair(left, &limit);
        }
    }
    return tightest;
}

double billing_of(const Resources& resources, const Partition& partition, const SlurmConfig& config) {
    double largest = 0;
    double sum = partition.billing_weights.empty() ? amount_of(resources, "cpu") : 0;
    for (const auto& [resource, weight] : partition.billing_weights) {
        const double part = weight * amount_of(resources, resource);
        const bool is_added =
            !config.bills_largest_resource || (config.bills_gres_apart && resource.starts_with("gres/"));
        is_added ? sum += part : largest = std::max(largest, part);
    }
    return std::floor(largest + sum);
}

}  // namespace gpu_report
