#include "reporter/web/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "reporter/gpu/reading_metrics.h"
#include "reporter/http/metrics_page.h"
#include "reporter/model/names.h"
#include "reporter/scheduler/allocation/allocation.h"
#include "reporter/scheduler/fit/free.h"
#include "reporter/scheduler/queue/demand_sampling.h"
#include "reporter/util/process.h"
#include "spank/base/file.h"

namespace gpu_report {
namespace {

MetricsPage described_page() {
    MetricsPage page;
    page.describe("gpus", "gauge", "GPUs by status: free, used or unavailable.");
    page.describe("gpus_queued", "gauge",
                  "GPUs that queued jobs ask for. The type is any for jobs that could get several.");
    page.describe("gpus_free_while_waiting", "gauge",
                  "GPUs that nobody holds while jobs wait for their type, by cause.");
    page.describe("pending_jobs", "gauge", "Pending GPU jobs, by Slurm's reason.");
    page.describe("typical_wait_seconds", "gauge",
                  "The median wait of the jobs that started in the last 14 days.");
    page.describe("allocation_gpu_hours", "gauge",
                  "An account's or QOS's GrpTRESMins of GPUs, as limit, used and committed.");
    page.describe("gpu_holder", "gauge", "1 for each job that holds a GPU.");
    page.describe("gpu_fault", "gauge", "1 for each fault that the health checker has found.");
    describe_readings(page);
    page.describe("gpu_seconds", "gauge",
                  "All GPU time in the ledger. A correction can lower it, so it is no counter.");
    page.describe("cluster_up", "gauge", "1 if the cluster answered the last poll.");
    page.describe("cluster_last_poll_timestamp_seconds", "gauge", "When the cluster last answered.");
    page.describe("last_sync_timestamp_seconds", "gauge", "When sync last succeeded.");
    page.describe("sync_failures_total", "counter", "Syncs that failed.");
    page.describe("recording_up", "gauge", "0 while utilisation cannot be written to the ledger.");
    page.describe("http_requests_total", "counter", "Requests, by the class of their status.");
    page.describe("resident_memory_bytes", "gauge", "The sidecar's memory.");
    page.describe("build_info", "gauge", "The sidecar's version.");
    return page;
}

void add_faults(MetricsPage& page, const Cluster& cluster, const Node& node) {
    const auto text = [](std::optional<int> number) { return number ? std::to_string(*number) : ""; };
    std::set<MetricLabels> series;
    for (const Fault& fault : node.faults) {
        series.insert({{"cluster", cluster.name},
                       {"node", node.name},
                       {"index", text(fault.slurm_index)},
                       {"uuid", fault.gpu.uuid},
                       {"kind", fault.kind},
                       {"xid", text(fault.xid)}});
    }
    for (const MetricLabels& labels : series) {
        page.add("gpu_fault", labels, 1);
    }
}

void add_gpus(MetricsPage& page, const Cluster& cluster) {
    const FreeReport report = find_free(cluster);
    for (const auto& [type, counts] : report.by_type) {
        for (const auto& [status, count] :
             {std::pair("free", counts.free), {"used", counts.used}, {"unavailable", counts.unavailable}}) {
            page.add("gpus", {{"cluster", cluster.name}, {"type", type_name(type)}, {"status", status}},
                     count);
        }
    }
    for (const Node& node : cluster.nodes) {
        add_faults(page, cluster, node);
        for (const Gpu& gpu : node.gpus) {
            if (!gpu.index) {
                continue;
            }
            const MetricLabels place{{"cluster", cluster.name},
                                     {"node", node.name},
                                     {"index", std::to_string(*gpu.index)},
                                     {"type", type_name(gpu.type)}};
            add_readings(page, place, gpu.reading);
            for (const size_t holder : gpu.holders) {
                const Job& job = cluster.jobs[holder];
                MetricLabels labels = place;
                // Prometheus keeps the label "job" for itself.
                labels.insert(labels.end(),
                              {{"user", job.info.user},
                               {"account", job.info.account},
                               {"job_id", (job.is_process ? "pid " : "") + std::to_string(job.info.id)}});
                page.add("gpu_holder", labels, 1);
            }
        }
    }
}

void add_queue(MetricsPage& page, const Cluster& cluster) {
    Scheduler scheduler(cluster);
    const Queue& queue = scheduler.queue();
    for (const DemandSample& sample : sample_demand(scheduler)) {
        const MetricLabels labels{{"cluster", cluster.name}, {"type", type_name(sample.type)}};
        page.add("gpus_queued", labels, sample.queued);
        if (const auto wait = cluster.history.typical_wait(sample.type)) {
            page.add("typical_wait_seconds", labels, *wait);
        }
        for (size_t cause = 0; cause < k_idle_causes.size(); ++cause) {
            page.add("gpus_free_while_waiting", {labels[0], labels[1], {"cause", k_idle_causes.at(cause)}},
                     sample.idle.at(cause));
        }
    }
    const auto queued = count_queued(queue, [](const QueuedJob&) { return true; });
    if (!queued) {
        return;
    }
    page.add("gpus_queued", {{"cluster", cluster.name}, {"type", "any"}}, queued->of_several_types);
    std::map<std::string, int64_t> by_reason;
    for (const QueuedJob& entry : queue.jobs()) {
        // Some of Slurm's reasons are sentences that name jobs and accounts.
        const std::string& code = entry.reason->code;
        by_reason[entry.reason->is_known && code.find(' ') == std::string::npos ? code : "other"] +=
            entry.job->request.tasks;
    }
    for (const auto& [reason, jobs] : by_reason) {
        page.add("pending_jobs", {{"cluster", cluster.name}, {"reason", reason}}, jobs);
    }
}

void add_allocations(MetricsPage& page, const Cluster& cluster) {
    AllocationReport report;
    if (cluster.limits && cluster.config.enforces_limits) {
        find_allocations(cluster, "", {}, report);
    }
    for (const GpuAllowance& row : report.rows) {
        for (const auto& [part, hours] : {std::pair("limit", row.limit_hours),
                                          {"used", row.used_hours},
                                          {"committed", row.committed_hours}}) {
            if (row.limit_hours && hours) {
                page.add("allocation_gpu_hours",
                         {{"cluster", cluster.name},
                          {"account", row.account},
                          {"qos", row.qos},
                          {"type", row.type},
                          {"part", part}},
                         *hours);
            }
        }
    }
}

void add_cluster(MetricsPage& page, const PollResult& polled, const AccessPolicy& policy) {
    const bool is_up = polled.cluster && !polled.cluster->is_stale;
    page.add("cluster_up", {{"cluster", polled.name}}, is_up ? 1 : 0);
    if (polled.cluster) {
        page.add("cluster_last_poll_timestamp_seconds", {{"cluster", polled.name}}, polled.cluster->time);
    }
    // Prometheus would store stale figures as today's.
    try {
        if (is_up) {
            const Cluster cluster = policy.exported_part(polled.cluster);
            add_gpus(page, cluster);
            if (!cluster.is_host) {
                add_queue(page, cluster);
                add_allocations(page, cluster);
            }
        }
    } catch (const AccessError&) {
        // The other series are still the viewer's to see.
    }
}

}  // namespace

std::string metrics_page(const PollResults& poll, const SyncService::Status& status,
                         bool recording_is_failing, const RequestCounts& requests,
                         const AccessPolicy& policy) {
    MetricsPage page = described_page();
    for (const PollResult& polled : poll) {
        add_cluster(page, polled, policy);
    }
    const std::optional<AccessScope> scope = policy.history_scope();
    for (const UsageGroup& group : status.totals) {
        const std::vector<std::string>& names = group.values;
        if (scope && scope->has_job(status.site, names[0], names[1], names[2])) {
            page.add("gpu_seconds", {{"cluster", names[0]}, {"user", names[1]}, {"account", names[2]}},
                     group.usage.gpu_seconds);
        }
    }
    if (status.last_sync) {
        page.add("last_sync_timestamp_seconds", {}, *status.last_sync);
    }
    page.add("sync_failures_total", {}, status.failed_syncs);
    page.add("recording_up", {}, recording_is_failing ? 0 : 1);
    for (size_t hundreds = 2; hundreds < requests.by_hundreds.size(); ++hundreds) {
        page.add("http_requests_total", {{"code", fmt::format("{}xx", hundreds)}},
                 requests.by_hundreds.at(hundreds).load());
    }
    if (const auto bytes = resident_bytes()) {
        page.add("resident_memory_bytes", {}, *bytes);
    }
    page.add("build_info", {{"version", GPU_REPORT_VERSION}}, 1);
    return page.text();
}

}  // namespace gpu_report
