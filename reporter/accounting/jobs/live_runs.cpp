#include "reporter/accounting/jobs/live_runs.h"

#include <algorithm>

#include "reporter/accounting/jobs/jobs.h"
#include "reporter/model/host_figures.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

// "1-9:2,20"
bool lists_task(std::string_view list, uint32_t task) {
    return std::ranges::any_of(split(list, ","), [&](std::string_view part) {
        const auto steps = split(part, ":");
        const auto ends = split(steps.front(), "-");
        const auto first = parse_number<uint32_t>(ends.front());
        const uint32_t step =
            steps.size() > 1 ? std::max(parse_number<uint32_t>(steps.back()).value_or(1), 1U) : 1;
        return first && *first <= task && task <= parse_number<uint32_t>(ends.back()) &&
               (task - *first) % step == 0;
    });
}

// The GPUs that name the job as their holder, by node and type.
std::vector<Holding> placed_holdings(const Job& job, const Cluster& cluster, const Holding& blank) {
    std::vector<Holding> holdings;
    for (const Node& node : cluster.nodes) {
        for (const Gpu& gpu : node.gpus) {
            if (gpu.use != GpuUse::whole || !gpu.index ||
                std::ranges::count(gpu.holders, static_cast<size_t>(&job - cluster.jobs.data())) == 0) {
                continue;
            }
            if (holdings.empty() || holdings.back().node != node.name || holdings.back().type != gpu.type) {
                Holding& holding = holdings.emplace_back(blank);
                holding.node = node.name;
                holding.type = gpu.type;
                holding.exact = true;
            }
            holdings.back().gpus += 1;
            holdings.back().devices.push_back({*gpu.index, gpu.type, gpu.uuid, gpu.bus_id});
        }
    }
    return holdings;
}

std::vector<Holding> shared_out(const Job& job, const Holding& blank) {
    std::vector<std::string> nodes = hosts_in(job.nodes);
    nodes.resize(std::max<size_t>(nodes.size(), 1));
    std::vector<Holding> holdings;
    for (const std::string& node : nodes) {
        for (const GpuAmount& amount :
             job.allocation.gpus.empty() ? std::vector<GpuAmount>(1) : job.allocation.gpus) {
            Holding& holding = holdings.emplace_back(blank);
            holding.node = node;
            holding.type = amount.type;
            holding.gpus = amount.count / static_cast<double>(nodes.size());
            holding.evenly_split = nodes.size() > 1 && amount.count > 0;
        }
    }
    return holdings;
}

}  // namespace

bool is_meant(const JobInfo& asked, const Job& job) {
    if (job.request.array == 0) {
        return is_meant(asked, job.info);
    }
    return asked.array ? asked.array->parent == job.request.array &&
                             lists_task(job.request.task_ids, asked.array->position)
                       : !asked.het && (asked.id == job.request.array || asked.id == job.info.id);
}

Run run_of(const Job& job, const Cluster& cluster) {
    const bool is_open = job.is_running() || job.state == "CONFIGURING";
    Run run{job.info,
            job.start,
            job.end.value_or(cluster.time),
            !is_open  ? Ending::recorded
            : job.end ? Ending::at_limit
                      : Ending::unlimited,
            job.state,
            false,
            job.allocation.mentions_gpus(),
            {},
            job.submit,
            job.eligible,
            job.time_limit};
    run.job.cluster = cluster.name;
    run.exit = job.is_over() ? job.exit : std::nullopt;
    Holding blank;
    blank.start = run.start.value_or(run.end);
    blank.end = run.end = std::max(run.end, blank.start);
    blank.ending = run.ending;
    // Without AccountingStorageTRES, squeue tells nothing of GPUs but what the job asked for.
    const double asked = job.request.gpu_count();
    run.used_gpus = run.used_gpus || asked > 0 || job.request.shards > 0;
    run.holdings = placed_holdings(job, cluster, blank);
    if (run.holdings.empty() || gpus_in(last_holdings(run)) < asked) {
        blank.amount_known = job.request.shards == 0 && (asked == 0 || !job.allocation.gpus.empty());
        run.holdings = shared_out(job, blank);
    }
    const double gpus = gpus_in(last_holdings(run));
    for (Holding& holding : run.holdings) {
        const double part = gpus > 0 ? holding.gpus / gpus : 1 / static_cast<double>(run.holdings.size());
        if (job.allocation.cpus) {
            holding.cpus = static_cast<double>(*job.allocation.cpus) * part;
        }
        if (job.allocation.memory_mib) {
            holding.memory_mib = static_cast<double>(*job.allocation.memory_mib) * part;
        }
    }
    return run;
}

}  // namespace gpu_report
