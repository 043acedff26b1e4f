#include "reporter/scheduler/fit/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "reporter/model/gpu_memory.h"
#include "reporter/util/number_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// Each takes a simulation of the whole queue.
constexpr size_t k_later_options_tried = 4;

std::optional<Time> room_from(const LaterOption& option, const NodeRoom& room) {
    std::vector<Time> times;
    Time of_required = 0;
    for (const Node* node : option.nodes) {
        const auto time = node->state.condition <= NodeState::Condition::maintenance
                              ? room.earliest(*node, option.shape)
                              : std::nullopt;
        times.push_back(time.value_or(k_max_time));
        if (std::ranges::binary_search(option.shape.required_nodes, node->name)) {
            of_required = std::max(of_required, times.back());
        }
    }
    std::ranges::sort(times);
    times.resize(static_cast<size_t>(option.shape.min_nodes), k_max_time);
    const Time time = std::max(times.back(), of_required);
    return time < k_max_time ? std::optional(time) : std::nullopt;
}

Job as_pending_job(const LaterOption& option) {
    const Shape& shape = option.shape;
    Job job;
    job.state = "PENDING";
    job.reason = "Priority";
    job.info.user = shape.caller->user;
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
    job.request.gpus = {{shape.type.value_or(""), job.gpus_wanted}};
    job.request.shards = job.allocation.shards;
    job.request.nodes = shape.min_nodes;
    job.request.whole_nodes = shape.whole_nodes;
    std::vector<std::string> names;
    std::ranges::transform(option.nodes, std::back_inserter(names), &Node::name);
    job.request.required_nodes = compress_hostlist(names);
    return job;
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

MemoryLoss memory_compared_with(const std::string& type, const FitOption& option, const Cluster& cluster) {
    std::optional<GpuMemory> before;
    std::optional<GpuMemory> after;
    const auto widen = [&](std::optional<GpuMemory>& range, const Gpu& gpu, const Node& node) {
        const GpuMemory own = memory_of(gpu, node, option.shape.request->vram_mib_by_type);
        range = !range ? own
                       : GpuMemory{std::min(range->least, own.least),
                                   range->most && own.most ? std::max(range->most, own.most) : std::nullopt};
    };
    if (type.empty() || equals_ignoring_case(type, option.shape.type.value_or(""))) {
        return {};
    }
    for (const Node& node : cluster.nodes) {
        for (const Gpu& gpu : node.gpus) {
            if (gpu.type == type) {
                widen(before, gpu, node);
            } else if (option.shape.is_meant(gpu.type) && std::ranges::binary_search(option.nodes, &node)) {
                widen(after, gpu, node);
            }
        }
    }
    const auto text = [](const GpuMemory& memory) {
        const std::string least = format_memory(static_cast<int64_t>(memory.least));
        return memory.most == memory.least
                   ? verbatim(least)
                   : "memory_range"_msg(least, format_memory(static_cast<int64_t>(memory.most.value_or(0))));
    };
    if (!before || !after || (before->most && after->least >= before->most)) {
        return {};
    }
    if (after->most && after->most < before->least && before->most) {
        return {"gpus_have_less_memory"_msg(text(*after), text(*before)),
                "which_have_less_memory"_msg(text(*after), text(*before))};
    }
    return {"gpus_may_have_less_memory"_msg, "which_may_have_less_memory"_msg};
}

void add_start(Scheduler& scheduler, FitReport& report) {
    const Cluster& cluster = scheduler.cluster();
    for (LaterOption& option : report.later) {
        std::erase_if(option.nodes, [](const Node* node) { return node->has_idle_sick_gpu(); });
        option.room_from = room_from(option, scheduler.room());
    }
    std::erase_if(report.later, [](const LaterOption& option) {
        return std::ssize(option.nodes) < option.shape.min_nodes;
    });
    std::ranges::stable_sort(report.later, {},
                             [](const LaterOption& option) { return option.room_from.value_or(k_max_time); });
    for (const LaterOption& option :
         std::span(report.later).first(std::min(report.later.size(), k_later_options_tried))) {
        const Job job = as_pending_job(option);
        Queue& queue = scheduler.queue();
        const std::array place{queue.add_newcomer(job)};
        const Ahead ahead = queue.ahead_of(place).front();
        Forecast forecast = forecast_starts(queue, scheduler.limits(), place, true).front();
        const auto breaches = find_breaches(queue.jobs()[place[0]].limit_request(), scheduler.limits());
        queue.remove_newcomer(place[0]);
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

}  // namespace gpu_report
