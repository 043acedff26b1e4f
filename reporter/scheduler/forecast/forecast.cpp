#include "reporter/scheduler/forecast/forecast.h"

#include <algorithm>
#include <cmath>

#include "reporter/scheduler/forecast/simulation.h"

namespace gpu_report {
namespace {

// One run goes through the whole queue. Where that takes long, the others cover only its head.
constexpr uint32_t k_runs = 40;
constexpr int64_t k_enough_runs = 8;
constexpr size_t k_head_of_queue = 400;
constexpr int64_t k_steps_for_whole_queue = 20'000'000;
constexpr int64_t k_steps_for_head = 600'000;
// Jobs behind the last one asked about can still start first, and take what it would have had.
constexpr size_t k_jobs_behind = 200;

// The runs know nothing of jobs that are yet to come, so their spread is widened by these factors.
constexpr double k_sooner = 0.8;
constexpr double k_later = 1.3;
constexpr double k_few_runs = 1.25;
constexpr Seconds k_scheduler_delay = 3;

WaitRange range_of(std::vector<double> waits, const Distribution* overtaking) {
    const double doubt = std::ssize(waits) < k_enough_runs ? k_few_runs : 1;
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
    return {std::llround(all.at(0.1) * k_sooner / doubt), std::llround(all.at(0.5)),
            std::llround(all.at(0.9) * k_later * doubt) + k_scheduler_delay};
}

Forecast::Range from_now(const WaitRange& waits, Time now, Time not_before) {
    return {std::max(now + waits.from, not_before), std::max(now + waits.middle, not_before),
            std::max(now + waits.to, not_before)};
}

// Where the queue is private, only the waits of like jobs are left: those that were longer than this one's so
// far.
std::optional<Forecast::Range> range_of_past_waits(const QueuedJob& entry, const Cluster& cluster) {
    constexpr size_t k_fewest = 5;
    const auto waited = static_cast<double>(time_waited(*entry.job, cluster.time).value_or(0));
    std::vector<double> left;
    for (const std::string& type : entry.candidates->types) {
        if (const auto* waits = cluster.history.waits_for(type, entry.job->request.gpu_count())) {
            for (const double wait : waits->seconds.values) {
                if (wait > waited + k_scheduler_delay) {
                    left.push_back(wait - waited);
                }
            }
        }
    }
    return entry.reason->kind == WaitReason::resources && left.size() >= k_fewest
               ? std::optional(from_now(range_of(std::move(left), nullptr), cluster.time, 0))
               : std::nullopt;
}

// What is left of the last like jobs' median wait, on the type where that was shortest.
std::optional<Seconds> baseline_of(const QueuedJob& entry, const Cluster& cluster) {
    std::optional<Seconds> least;
    for (const std::string& type : entry.candidates->types) {
        if (const auto* waits = cluster.history.waits_for(type, entry.job->request.gpu_count());
            waits != nullptr && waits->lately) {
            least = std::min(least ? least : waits->lately, waits->lately);
        }
    }
    return least ? std::optional(
                       std::max<Seconds>(*least - time_waited(*entry.job, cluster.time).value_or(0), 0))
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
        const int64_t steps = run.steps + std::ssize(workload.tasks);
        steps_left -= seed == 0 ? 0 : steps;
        if (seed == 0 && steps * k_enough_runs > k_steps_for_head) {
            wanted = {wanted.begin(), std::ranges::lower_bound(wanted, k_head_of_queue)};
            tasks = std::min(tasks, k_head_of_queue + k_jobs_behind);
        }
    }
    return waits;
}

void add_likely(const QueuedJob& entry, const Workload::Task& task, std::vector<double> waits, bool is_next,
                const Cluster& cluster, Forecast& forecast) {
    if (waits.empty() || task.run_time.shares == nullptr) {
        return;
    }
    const QueueHistory& history = cluster.history;
    const bool waits_its_turn = entry.reason->kind == WaitReason::resources;
    // Without fair-share, a later job seldom gets a higher priority.
    WaitRange range = range_of(std::move(waits), cluster.config.has_fair_share && waits_its_turn
                                                     ? history.overtaking_of(entry.job->info.user)
                                                     : nullptr);
    if (waits_its_turn && is_next) {
        forecast.simulated = range;
        forecast.baseline = baseline_of(entry, cluster);
        if (const Calibration* own = history.calibration_for(entry.only_type().value_or(""))) {
            range = own->correct(range, forecast.baseline);
        }
    }
    forecast.likely = from_now(range, cluster.time, task.not_before);
}

void add_simulated(const Queue& queue, LimitIndex& limits, std::span<const size_t> places,
                   bool always_by_limits, std::vector<Forecast>& forecasts) {
    const Cluster& cluster = queue.cluster();
    // A job can depend on one that is anywhere in the queue.
    const bool depends = std::ranges::any_of(
        places, [&](size_t place) { return !queue.jobs()[place].job->request.dependency.empty(); });
    const Workload workload = workload_of(
        queue, std::min(depends ? SIZE_MAX : places.back() + 1 + k_jobs_behind, queue.jobs().size()), limits);
    struct Wanted {
        size_t task;
        const QueuedJob* entry;
        Forecast* forecast;
        bool is_next;
    };
    std::vector<Wanted> wanted;
    std::map<size_t, Forecast> of_last_tasks;
    for (size_t i = 0; i < places.size(); ++i) {
        const QueuedJob& entry = queue.jobs()[places[i]];
        if (const auto task = workload.task_at[places[i]]) {
            wanted.push_back({*task, &entry, &forecasts[i], true});
            if (const size_t last = *task + static_cast<size_t>(entry.job->request.tasks) - 1;
                last > *task && last < workload.pending && workload.tasks[last].job == entry.job) {
                wanted.push_back({last, &entry, &of_last_tasks[i], false});
            }
        }
    }
    std::vector<size_t> tasks;
    std::ranges::transform(wanted, std::back_inserter(tasks), &Wanted::task);
    auto waits =
        likely_waits(workload, std::span(tasks).first(cluster.history.time_used.empty() ? 0 : tasks.size()));
    for (const Wanted& one : wanted) {
        add_likely(*one.entry, workload.tasks[one.task], std::move(waits[one.task]), one.is_next, cluster,
                   *one.forecast);
    }
    std::erase_if(wanted, [&](const Wanted& one) { return !always_by_limits && one.forecast->expected(); });
    if (!wanted.empty()) {
        tasks.clear();
        std::ranges::transform(wanted, std::back_inserter(tasks), &Wanted::task);
        const SimulatedStarts run =
            simulate(workload, {std::nullopt, workload.pending, k_steps_for_whole_queue}, tasks);
        std::ranges::for_each(wanted,
                              [&](const Wanted& one) { one.forecast->by_limits = run.starts[one.task]; });
    }
    for (const auto& [i, last] : of_last_tasks) {
        forecasts[i].last_task =
            last.expected() ? std::max(last.expected(), forecasts[i].expected()) : std::nullopt;
    }
}

// Slurm keeps an old plan for a job that it has since put aside, and plans a year ahead for "not known". Its
// plan heeds no limit or throttle, and that of an array is for whichever task it tried last.
std::optional<Time> slurms_plan_for(const QueuedJob& entry, LimitIndex& limits) {
    const Job& job = *entry.job;
    const Time now = limits.cluster().time;
    const bool holds =
        job.start && *job.start < now + k_no_real_limit / 2 && job.request.tasks == 1 &&
        !job.request.most_tasks_running &&
        (entry.reason->kind == WaitReason::resources || entry.reason->code == "BeginTime") &&
        (limits.limits_of(entry.owner()).empty() || find_breaches(entry.limit_request(), limits).empty());
    return holds ? std::optional(std::max({job.start.value_or(0), job.eligible.value_or(0), now}))
                 : std::nullopt;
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
        forecast.slurms_plan = slurms_plan_for(entry, limits);
        forecast.likely = cluster.lacks_jobs ? range_of_past_waits(entry, cluster) : std::nullopt;
    }
    if (!places.empty() && !cluster.lacks_jobs) {
        add_simulated(queue, limits, places, always_by_limits, forecasts);
    }
    return forecasts;
}

}  // namespace gpu_report
