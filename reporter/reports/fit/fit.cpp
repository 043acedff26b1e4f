#include "reporter/reports/fit/fit.h"

#include "reporter/reports/limits/limit_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "reporter/reports/fit/host_fit.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Each takes a simulation of the whole queue.
constexpr size_t k_later_options_tried = 4;

std::optional<Time> room_from(const LaterOption& option, const NodeCapacity& capacity) {
    std::vector<Time> times;
    for (const Node* node : option.nodes) {
        if (const auto time =
                node->state.condition <= NodeState::Condition::maintenance && !node->has_idle_sick_gpu()
                    ? capacity.earliest(*node, option.placement)
                    : std::nullopt) {
            times.push_back(*time);
        }
    }
    std::ranges::sort(times);
    return std::ssize(times) >= option.node_count
               ? std::optional(times[static_cast<size_t>(option.node_count) - 1])
               : std::nullopt;
}

Job as_pending_job(const LaterOption& option, const Cluster& cluster) {
    const Shape& shape = option.placement.shape;
    Job job;
    job.state = "PENDING";
    job.reason = "Priority";
    job.info.user = cluster.caller.user;
    job.info.account = shape.account;
    job.info.qos = shape.qos;
    job.info.partition = shape.partition->name;
    job.reservation = shape.reservation != nullptr ? shape.reservation->name : "";
    job.time_limit = shape.time;
    for (const auto& [resource, amount] : option.resources) {
        job.tres += fmt::format("{}={:.0f},", resource, amount);
    }
    job.allocation = parse_tres(job.tres).value_or(Allocation{});
    job.gpus_wanted = amount_of(option.resources, "gres/gpu");
    job.request.gpus = {{option.placement.type.value_or(""), job.gpus_wanted}};
    job.request.nodes = option.node_count;
    std::vector<std::string> names;
    for (const Node* node : option.nodes) {
        names.push_back(node->name);
    }
    job.request.required_nodes = compress_hostlist(names);
    return job;
}

void add_start(const NodeCapacity& capacity, LimitIndex& limits, FitReport& report) {
    const Cluster& cluster = *report.cluster;
    for (LaterOption& option : report.later) {
        option.room_from = room_from(option, capacity);
    }
    std::ranges::stable_sort(report.later, {},
                             [](const LaterOption& option) { return option.room_from.value_or(k_max_time); });
    for (const LaterOption& option :
         std::span(report.later).first(std::min(report.later.size(), k_later_options_tried))) {
        const Job job = as_pending_job(option, cluster);
        const Queue queue(cluster, &job);
        const std::array place{static_cast<size_t>(std::ranges::find(queue.jobs(), &job, &QueuedJob::job) -
                                                   queue.jobs().begin())};
        const Ahead ahead = queue.ahead_of(place).front();
        Forecast forecast = forecast_starts(queue, limits, place, true).front();
        const auto breaches = find_breaches(limit_request_of(job, cluster), limits);
        // The running jobs' own ends are exact, and heed more of the site's settings than the simulation
        // does.
        if (ahead.jobs == 0 && breaches.empty()) {
            forecast.by_limits = option.room_from;
        } else if (forecast.by_limits) {
            forecast.by_limits = std::max(forecast.by_limits, option.room_from);
        }
        if (const auto time = forecast.by_limits) {
            report.earliest = std::min(report.earliest.value_or(k_max_time), *time);
        }
        if (&option == report.later.data() ||
            forecast.expected().value_or(k_max_time) < report.forecast.expected().value_or(k_max_time)) {
            report.forecast = forecast;
            report.ahead = cluster.lacks_jobs ? std::nullopt : std::optional(ahead);
        }
    }
}

double pending_gpus_in(const FitReport& report) {
    const Queue queue(*report.cluster);
    const auto is_relevant = [&](std::string_view name) {
        return std::ranges::count(report.reasons, name, &std::pair<std::string, std::string>::first) > 0;
    };
    double gpus = 0;
    for (const QueuedJob& entry : queue.jobs()) {
        gpus +=
            entry.reason->is_queued && std::ranges::any_of(split_list(entry.job->info.partition), is_relevant)
                ? entry.job->gpus_wanted
                : 0;
    }
    return gpus;
}

// The same GPUs on as few nodes as it takes, with the CPUs and memory shared out among them.
FitRequest spread_out(FitRequest request) {
    const auto per_gpu = [&](std::optional<int64_t>& whole, std::optional<int64_t>& part) {
        part = whole > 0 ? std::optional((whole.value() + request.gpus - 1) / request.gpus) : part;
        whole = whole > 0 ? std::nullopt : whole;
    };
    per_gpu(request.cpus, request.cpus_per_gpu);
    per_gpu(request.memory_mib, request.memory_per_gpu_mib);
    request.total_gpus = std::exchange(request.gpus, 1);
    request.nodes = 2;
    request.may_take_more_nodes = true;
    request.script.clear();
    return request;
}

void add_spread(const Occupancy& occupancy, LimitIndex& limits, const FitRequest& request,
                FitReport& report) {
    const FitRequest spread = spread_out(request);
    FitReport found = find_options(occupancy, limits, spread);
    report.alternatives = std::move(found.options);
    if (report.alternatives.empty() && !found.later.empty()) {
        add_start(NodeCapacity(occupancy, spread), limits, found);
        report.spread_nodes = found.later.front().node_count;
        report.spread_forecast = found.forecast;
    }
}

}  // namespace

std::vector<std::string> FitReport::node_names() const {
    std::set<const Node*> nodes;
    for (const FitOption& option : options) {
        nodes.insert(option.nodes.begin(), option.nodes.end());
    }
    std::vector<std::string> names;
    std::ranges::transform(nodes, std::back_inserter(names), &Node::name);
    return names;
}

FitReport find_fit(const Cluster& cluster, const FitRequest& request) {
    if (cluster.is_host) {
        return find_fit_on_host(cluster, request);
    }
    const Occupancy occupancy(cluster);
    LimitIndex limits(cluster);
    FitReport report = find_options(occupancy, limits, request);
    report.pending_gpus = pending_gpus_in(report);
    if (!report.options.empty()) {
        report.reasons.clear();
    } else if (report.could_ever_fit) {
        add_start(NodeCapacity(occupancy, request), limits, report);
    } else if (request.gpus > 1 && request.nodes == 1) {
        add_spread(occupancy, limits, request, report);
    }
    return report;
}

}  // namespace gpu_report
