#include "reporter/ledger/writers/slurm_records.h"

#include <algorithm>
#include <set>
#include <utility>

#include "reporter/model/site.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

Record blank_record(RecordKind kind, JobInfo job, Time now) {
    Record record;
    record.kind = kind;
    record.source = RecordSource::controller;
    record.time = now;
    record.job = std::move(job);
    return record;
}

Seconds suspended_time(const Job& job, Time now) {
    const Seconds not_run = (job.is_over() ? job.end.value_or(now) : now) - *job.start - job.time_used;
    if (job.state != "RUNNING") {
        return std::max<Seconds>(not_run, 0);
    }
    // Resuming moves the end of the time limit by as much. Unlike `not_run`, that holds still between calls.
    const Seconds moved = job.end && job.time_limit ? *job.end - *job.start - *job.time_limit : 0;
    return moved > 0 && moved <= not_run + 2 ? moved : 0;
}

const Run* current_run(const Job& job, const std::vector<Run>& runs) {
    const auto run = std::ranges::find_if(
        runs, [&](const Run& r) { return r.start == job.start && r.job.cluster == job.info.cluster; });
    return run == runs.end() ? nullptr : &*run;
}

std::set<std::string> exact_nodes(const Run* run) {
    std::set<std::string> nodes;
    if (run != nullptr) {
        for (const Holding& holding : run->holdings) {
            if (holding.exact) {
                nodes.insert(holding.node);
            }
        }
    }
    return nodes;
}

std::string type_of(const Node& node, int index) {
    const auto gpu = std::ranges::find(node.gpus, index, &Gpu::index);
    return gpu == node.gpus.end() ? "" : gpu->type;
}

}  // namespace

SlurmRecords::SlurmRecords(const Cluster& cluster, Time now) : m_cluster(cluster), m_now(now) {
    for (const Node& node : cluster.nodes) {
        m_nodes[node.name] = &node;
    }
}

const Node* SlurmRecords::find_node(const std::string& name) const {
    const auto node = m_nodes.find(name);
    return node == m_nodes.end() ? nullptr : node->second;
}

void SlurmRecords::convert_shards(SlurmView& view) const {
    std::set<std::pair<std::string, std::optional<double>>> kinds;
    for (const std::string& name : view.shards > 0 ? hosts_in(view.nodes) : std::vector<std::string>{}) {
        if (const Node* node = find_node(name)) {
            for (const Gpu& gpu : node->gpus) {
                kinds.emplace(gpu.type, node->units_per_gpu);
            }
        }
    }
    if (kinds.size() == 1 && kinds.begin()->second) {
        add_amount(view.gpus, kinds.begin()->first,
                   static_cast<double>(std::exchange(view.shards, 0)) / *kinds.begin()->second);
    }
}

std::optional<Record> SlurmRecords::run_record(const Job& job, const JobDetail* detail) const {
    if ((!job.is_running() && !job.is_over()) || !job.start || job.nodes.empty() ||
        (job.is_over() && !job.end)) {
        return std::nullopt;
    }
    Record record = blank_record(RecordKind::run, job.info, m_now);
    SlurmView& view = record.slurm.emplace();
    view.start = *job.start;
    view.set_queue_times(job.submit, job.eligible);
    view.resized = detail != nullptr && detail->resized > job.start ? detail->resized : std::nullopt;
    (job.is_over() ? view.end : view.seen) = job.is_over() ? *job.end : std::max(m_now, view.start);
    view.state = job.state;
    view.exit = job.is_over() ? job.exit : std::nullopt;
    view.nodes = job.nodes;
    view.cpus = job.allocation.cpus;
    view.memory_mib = job.allocation.memory_mib;
    view.billing = job.allocation.billing_as_slurm_told();
    view.time_limit = job.time_limit;
    view.suspended = suspended_time(job, m_now);
    // The TRES names GPUs and their types only if the site has asked for that.
    const auto total = detail != nullptr ? parse_gres(detail->total) : std::nullopt;
    const Allocation allocation = total && !total->empty() ? allocation_of(*total) : job.allocation;
    view.gpus = allocation.gpus;
    view.shards = allocation.shards;
    convert_shards(view);
    return record;
}

bool SlurmRecords::needs_detail(const Job& job, const std::vector<Run>& runs) const {
    const std::set<std::string> exact = exact_nodes(current_run(job, runs));
    return job.was_resized || std::ranges::any_of(hosts_in(job.nodes), [&](const std::string& name) {
               return find_node(name) != nullptr && !exact.contains(name);
           });
}

std::vector<Record> SlurmRecords::repair_records(const Job& job, const JobDetail& detail,
                                                 const std::vector<Run>& runs) const {
    std::vector<Record> records;
    const auto run = run_record(job, &detail);
    const std::set<std::string> exact = exact_nodes(current_run(job, runs));
    for (const auto& [name, gres] : detail.gres_by_node) {
        const Node* node = find_node(name);
        if (!run || !job.is_running() || node == nullptr || exact.contains(name)) {
            continue;
        }
        auto gpus = held_gpus(gres, [&](int) { return node->units_per_gpu; });
        if (gpus && !gpus->empty()) {
            Record& record = records.emplace_back(*run);
            record.kind = RecordKind::start;
            record.time = *job.start;
            record.node = name;
            record.job_nodes = job.nodes;
            record.gpus = std::move(*gpus);
            for (HeldGpu& gpu : record.gpus) {
                gpu.type = gpu.type.empty() ? type_of(*node, gpu.index) : gpu.type;
                record.complete = record.complete && gpu.share;
            }
        }
    }
    return records;
}

std::optional<Record> SlurmRecords::closing_record(const Run& run, const OpenRunLimits& open_runs) const {
    const Job* job = find_job(m_cluster.jobs, run.job.id);
    if (job != nullptr && (job->is_running() || job->is_changing())) {
        // If that is a later run with the same id, its own record bounds this one.
        return std::nullopt;
    }
    const Time start = run.start.value_or(run.end);
    Time end = std::min(m_now, open_runs.cap(run.ending, run.end));
    // A requeue sets the submit time anew.
    if (job != nullptr && job->submit > start) {
        end = std::min(end, *job->submit);
    }
    Record record = blank_record(RecordKind::run, run.job, m_now);
    record.estimated = true;
    record.slurm.emplace().start = start;
    record.slurm->end = std::max(end, start);
    return record;
}

std::vector<Record> SlurmRecords::node_records() const {
    JobInfo cluster;
    cluster.cluster = m_cluster.name;
    std::vector<Record> records;
    for (const Node& node : m_cluster.nodes) {
        Record& record = records.emplace_back(blank_record(RecordKind::node, cluster, m_now));
        record.node = node.name;
        for (const Gpu& gpu : node.gpus) {
            add_amount(record.installed, gpu.type, 1);
        }
        std::ranges::sort(record.installed, {}, &GpuAmount::type);
    }
    return records;
}

std::vector<Record> account_records(const std::map<std::string, std::string>& parents,
                                    const std::string& cluster, Time now) {
    std::vector<Record> records;
    for (const auto& [account, parent] : parents) {
        records.push_back(account_record(cluster, account, parent, now));
    }
    return records;
}

}  // namespace gpu_report
