#include "reporter/scheduler/fit/host_fit.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "reporter/model/gpu_memory.h"
#include "reporter/model/names.h"
#include "reporter/util/display_text.h"

namespace gpu_report {

FitReport find_fit_on_host(const Cluster& host, const JobRequest& request) {
    const int64_t tasks = std::max({request.tasks, request.tasks_per_node, int64_t{1}});
    const int64_t gpus = std::max({request.gpus, request.gpus_per_node, int64_t{1}});
    const int64_t cpus = std::max(request.cpus_per_gpu * gpus, request.cpus_per_task * tasks);
    const int64_t memory = request.memory_per_gpu ? *request.memory_per_gpu * gpus
                           : request.memory_per_cpu
                               ? *request.memory_per_cpu * std::clamp<int64_t>(cpus, 1, k_max_cpus)
                               : request.memory.value_or(0);
    FitReport report{&host};
    const Node& node = host.nodes.front();
    std::map<std::string, std::vector<std::string>> free_by_type;
    std::map<std::string, int64_t> all_by_type;
    for (const Gpu& gpu : node.gpus) {
        if (request.filter.wants_type(gpu.type) &&
            (!request.min_vram_mib ||
             memory_of(gpu, node, request.vram_mib_by_type).reaches(*request.min_vram_mib) == true)) {
            ++all_by_type[gpu.type];
            if (gpu.use == GpuUse::idle && !gpu.is_sick) {
                free_by_type[gpu.type].push_back(gpu.uuid);
            }
        }
    }
    const auto refuse = [&](MessageId reason) {
        report.reasons.emplace_back("", reason);
        return report;
    };
    if (request.min_nodes > 1 || !request.filter.partitions.empty() || !request.constraint.allows({}) ||
        !is_selected(request.filter.nodes, node.name) || is_among(request.excluded_nodes, node.name) ||
        !request.reservation.empty() || !request.other_gres.empty() ||
        !std::ranges::all_of(request.required_nodes,
                             [&](const std::string& name) { return name == node.name; })) {
        return refuse("one_server_with_no_partitions"_msg);
    }
    if (std::ranges::none_of(all_by_type, [&](const auto& type) { return type.second >= gpus; })) {
        return refuse("too_few_such_gpus"_msg);
    }
    if (cpus > node.cpus || memory > node.memory_mib) {
        return refuse("too_few_cpus_or_too"_msg);
    }
    report.could_ever_fit = true;
    if (cpus > node.cpus_free() || memory > node.memory_free_mib()) {
        return refuse("too_much_cpus_or_memory"_msg);
    }
    for (const auto& [type, uuids] : free_by_type) {
        if (std::ssize(uuids) >= gpus) {
            FitOption& option =
                report.options.emplace_back(FitOption{{{&host.caller}, &request, type}, {&node}});
            option.devices.assign(uuids.begin(), uuids.begin() + gpus);
        }
    }
    return report.options.empty() ? refuse("too_few_gpus_free"_msg) : report;
}

}  // namespace gpu_report
