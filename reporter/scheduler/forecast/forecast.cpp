#include "reporter/scheduler/forecast/forecast.h"

#include <algorithm>
#include <cmath>

#include "reporter/scheduler/forecast/simulation.h"

namespace gpu_report {
namespace {

// One run goes through the whole queue. Deep in it, the jobs' times even out, so the others cover only its
// head.
constexpr uint32_t k_runs = 40;
constexpr size_t k_head_of_queue = 400;
constexpr int64_t k_steps_for_whole_queue = 20'000'000;
constexpr int64_t k_steps_for_head = 600'000;
// Jobs behind the last one asked about can still start first, and take what it would have had.
constexpr size_t k_jobs_behind = 200;

// The runs know nothing of jobs that are yet to come, so their spread is widened by these factors.
constexpr double k_sooner = 0.9;
constexpr double k_later = 1.15;
constexpr double k_few_runs = 1.25;
constexpr Seconds k_scheduler_delay = 3;

Forecast::Range range_of(std::vector<double> waits, const Distribution* overtaking, Time now) {
    constexpr size_t k_enough_runs = 8;
    const double doubt = waits.size() < k_enough_runs ? k_few_runs : 1;
    if (overtaking != nullptr) {
        std::vector<double> products;
        for (const double wait : waits) {
            for (const double rank : {0.1, 0.3, 0.5, 0.7, 0.9}) {
                products.push_back(wait * overtaking->at(rank));
            }
        }
        waits = std::move(products);
    }
    std::ranges::sort(waits);
    const Distribution all{std::move(waits)};
    return {now + std::llround(all.at(0.1) * k_sooner / doubt), now + std::llround(all.at(0.5)),
            now + std::llround(all.at(0.9) * k_later * doubt) + k_scheduler_delay};
}

// Where the queue is private, only the waits of like jobs are left: those that were longer than this one's so
// far.
std::optional<Forecast::Range> range_of_past_waits(const QueuedJob& entry, const Cluster& cluster) {
    constexpr size_t k_fewest = 5;
    const auto waited = static_cast<double>(time_waited(*entry.job, cluster.time).value_or(0));
    std::vector<double> left;
    for (const std::string& type : entry.candidates->types) {
        if (const Distribution* waits = cluster.history.waits_for(type, entry.job->request.gpu_count())) {
            for (const double wait : waits->values) {
                if (wait > waited + k_scheduler_delay) {
                    left.push_back(wait - waited);
                }
            }
        }
    }
    return entry.reason->kind == WaitReason::resources && left.size() >= k_fewest
               ? std::optional(range_of(std::move(left), nullptr, cluster.time))
               : std::nullopt;
}

// For each pending task.
std::vector<std::vector<double>> likely_waits(const Workload& workload, std::span<const size_t> wanted) {
    std::vector<std::vector<double>> waits(workload.pending);
    int64_t steps_left = k_steps_for_head;
    size_t tasks = workload.pending;
    for (uint32_t seed = 0; seed < k_runs && steps_left > 0 && !wanted.empty(); ++seed) {
        const SimulatedStarts run =
            simulate(workload, {seed, tasks, seed == 0 ? k_steps_for_whole_queue : k_steps_for_head}, wanted);
        for (const size_t task : wanted) {
            if (const auto start = run.starts[task]) {
                waits[task].push_back(static_cast<double>(*start - workload.cluster->time));
            }
        }
        steps_left -= seed == 0 ? 0 : run.steps + std::ssize(workload.tasks);
        wanted = {wanted.begin(), std::ranges::lower_bound(wanted, k_head_of_queue)};
        tasks = std::min(tasks, k_head_of_queue + k_jobs_behind);
    }
    return waits;
}

void add_simulated(const Queue& queue, LimitIndex& limits, std::span<const size_t> places,
                   bool always_by_limits, std::vector<Forecast>& forecasts) {
    const Cluster& cluster = queue.cluster();
    // A job can depend on one that is anywhere in the queue.
    const bool depends = std::ranges::any_of(
        places, [&](size_t place) { return !queue.jobs()[place].job->request.dependency.empty(); });
    const Workload workload = workload_of(
        queue, std::min(depends ? SIZE_MAX : places.back() + 1 + k_jobs_behind, queue.jobs().size()), limits);
    const auto tasks_of = [&](const auto& is_wanted) {
        std::vector<size_t> tasks;
        for (size_t i = 0; i < places.size(); ++i) {
            if (const auto task = workload.task_at[places[i]]; task && is_wanted(forecasts[i])) {
                tasks.push_back(*task);
            }
        }
        return tasks;
    };
    const bool has_history = !cluster.history.time_used.empty();
    auto waits = likely_waits(workload, tasks_of([&](const Forecast&) { return has_history; }));
    for (size_t i = 0; i < places.size(); ++i) {
        if (const auto task = workload.task_at[places[i]];
            task && !waits[*task].empty() && workload.tasks[*task].time_used != nullptr) {
            // Without fair-share, a later job seldom gets a higher priority.
            const bool is_overtaken = cluster.config.has_fair_share &&
                                      queue.jobs()[places[i]].reason->kind == WaitReason::resources;
            forecasts[i].likely = range_of(
                std::move(waits[*task]),
                is_overtaken ? cluster.history.overtaking_of(workload.tasks[*task].job->info.user) : nullptr,
                cluster.time);
        }
    }
    const auto needs_it = [&](const Forecast& forecast) { return always_by_limits || !forecast.expected(); };
    if (const auto rest = tasks_of(needs_it); !rest.empty()) {
        const SimulatedStarts run =
            simulate(workload, {std::nullopt, workload.pending, k_steps_for_whole_queue}, rest);
        for (size_t i = 0; i < places.size(); ++i) {
            if (const auto task = workload.task_at[places[i]]; task && needs_it(forecasts[i])) {
                forecasts[i].by_limits = run.starts[*task];
            }
        }
    }
}

}  // namespace

std::optional<Time> Forecast::expected() const {
    return likely ? likely->middle : slurms_plan ? slurms_plan : by_limits;
}

std::vector<Forecast> forecast_starts(const Queue& queue, LimitIndex& limits, std::span<const size_t> places,
                                      bool always_by_limits) {
    const Cluster& cluster = queue.cluster();
    std::vector<Forecast> forecasts;
    for (const size_t place : places) {
        const QueuedJob& entry = queue.jobs()[place];
        Forecast& forecast = forecasts.emplace_back();
        // Slurm keeps an old plan for a job that it has since put aside, and plans a year ahead for "not
        // known".
        if (const auto start = entry.job->start; start && entry.reason->kind < WaitReason::blocked &&
                                                 *start < cluster.time + k_no_real_limit / 2) {
            forecast.slurms_plan = std::max(*start, cluster.time);
        }
        forecast.likely = cluster.lacks_jobs ? range_of_past_waits(entry, cluster) : std::nullopt;
    }
    if (!places.empty() && !cluster.lacks_jobs) {
        add_simulated(queue, limits, places, always_by_limits, forecasts);
    }
    return forecasts;
}

}  // namespace gpu_report
