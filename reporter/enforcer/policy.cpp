#include "reporter/enforcer/policy.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "reporter/model/idle_time.h"
#include "spank/record/hostlist.h"

namespace gpu_report {

namespace {

constexpr Seconds k_oldest_evidence = 2 * k_minute;

// The ledger may lack a node, or know only how many GPUs the job has there.
bool are_all_gpus(const std::vector<GpuIdleness>& gpus, const Job& job, const Run& run) {
    double known = 0;
    std::ranges::for_each(gpus, [&](const GpuIdleness& gpu) { known += gpu.gpu.share.value_or(1); });
    const auto is_recorded = [&](const std::string& node) {
        return std::ranges::count(run.holdings, node, &Holding::node) > 0;
    };
    const double allocated = job.request.gpu_count();
    return std::ranges::all_of(
               run.holdings,
               [](const Holding& holding) { return holding.exact || !is_open(holding.ending); }) &&
           (allocated > 0 ? known >= allocated : std::ranges::all_of(hosts_in(job.nodes), is_recorded));
}

double busy_seconds_of(const Run& run) {
    double seconds = 0;
    for (const Holding& holding : run.holdings) {
        for (const Measure& measure : holding.measures) {
            seconds += measure.busy_gpu_seconds();
        }
    }
    return seconds;
}

}  // namespace

bool has_worked_since(const IdleWarning& warning, const Run& run) {
    const auto idle = common_idle_time(idleness_of(run));
    return std::abs(busy_seconds_of(run) - warning.busy_seconds) > 0.01 &&
           (!idle || idle->from > warning.idle_since + 1);
}

Judgement judge_idleness(const Job& job, const Run& run, const std::optional<IdleWarning>& warning,
                         const WasteSettings& rules, Time now) {
    using Step = Judgement::Step;
    const std::vector<GpuIdleness> gpus = idleness_of(run);
    const auto idle = common_idle_time(gpus);
    if (!idle || !rules.warn_after || !job.start || job.state != "RUNNING" || run.job.user != job.info.user ||
        idle->to < now - k_oldest_evidence || !are_all_gpus(gpus, job, run)) {
        return {};
    }
    const Seconds suspended = std::max(now - *job.start - job.time_used, suspended_time(run));
    // Slurm cancels all parts of a heterogeneous job together.
    Judgement result{Step::none,
                     {*idle,
                      std::min(idle->to, now) - std::max(idle->from, *job.start + rules.grace) - suspended,
                      busy_seconds_of(run),
                      {}},
                     rules.cancel_after && !job.info.het};
    for (const GpuIdleness& gpu : gpus) {
        result.evidence.gpus.push_back(fmt::format("{}:{}", gpu.node, gpu.gpu.index));
    }
    if (result.evidence.counted < *rules.warn_after) {
        return result;
    }
    const Seconds further = rules.cancel_after.value_or(0);
    if (!warning || (result.may_cancel && !warning->cancel_at)) {
        result.step = Step::warn;
    } else if (result.may_cancel && warning->is_delivered &&
               result.evidence.counted >= *rules.warn_after + further &&
               std::min(idle->to, now) >=
                   std::max(warning->cancel_at.value_or(k_max_time), warning->sent + further)) {
        result.step = Step::cancel;
    }
    return result;
}

}  // namespace gpu_report
