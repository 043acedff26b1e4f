#include "reporter/diagnosis/idle.h"

#include <algorithm>
#include <map>

#include "reporter/model/idle_rule.h"

namespace gpu_report {

namespace {

// Nothing if the GPU has no recent figures.
std::optional<Seconds> idle_time_of(const PlacedGpu& placed, const Job& job, const IdleRule& rule) {
    const auto run = rule.runs.find({placed.cluster->name, job.info.id});
    if (run == rule.runs.end() || job.is_process) {
        return std::nullopt;
    }
    for (const GpuIdleness& gpu : idleness_of(run->second)) {
        if (gpu.node == placed.node->name && gpu.gpu.index == placed.gpu->index &&
            gpu.is_read_since(placed.cluster->time - 5 * k_minute)) {
            return gpu.idle && job.state == "RUNNING"
                       ? std::max<Seconds>(gpu.idle->length() - suspended_time(run->second), 0)
                       : 0;
        }
    }
    return std::nullopt;
}

}  // namespace

IdleReport find_idle(const std::vector<FreeReport>& reports, const IdleRule& rule) {
    IdleReport result;
    for (const FreeReport& report : reports) {
        std::map<size_t, IdleJob> jobs;
        for (const FreeNode& node : report.nodes) {
            for (const auto& [gpu, status] : node.gpus) {
                PlacedGpu placed{report.cluster, node.node, gpu};
                const std::optional<bool> idle = is_idle(*gpu, *node.node, rule.below_percent);
                result.measured += !rule.least_time && idle.has_value() ? 1 : 0;
                result.unmeasured += !rule.least_time && !idle.has_value() ? 1 : 0;
                result.has_readings = result.has_readings || (!rule.least_time && gpu->reading.utilisation);
                result.has_read_free_gpus =
                    result.has_read_free_gpus || (idle.has_value() && gpu->use == GpuUse::idle);
                // A job that is completing has given its GPUs back, but its processes may still be there.
                if (gpu->use == GpuUse::idle && !node.node->state.completing &&
                    (!idle.value_or(true) || gpu->reading.memory_used_mib >= rule.stray_memory_mib)) {
                    result.busy_without_job.push_back(placed);
                }
                for (const size_t holder : gpu->holders) {
                    IdleJob& job = jobs[holder];
                    job.job = &report.cluster->jobs[holder];
                    ++job.gpus;
                    if (rule.least_time) {
                        placed.idle_time = idle_time_of(placed, *job.job, rule);
                        ++(placed.idle_time ? result.measured : result.unmeasured);
                    }
                    if (rule.least_time ? placed.idle_time >= rule.least_time : idle.value_or(false)) {
                        job.idle.push_back(placed);
                    }
                }
            }
        }
        for (auto& [holder, job] : jobs) {
            if (!job.idle.empty()) {
                result.jobs.push_back(std::move(job));
            }
        }
    }
    result.has_readings = result.has_readings || result.measured > 0;
    std::ranges::stable_sort(result.jobs, std::greater{}, [](const IdleJob& job) { return job.idle.size(); });
    return result;
}

}  // namespace gpu_report
