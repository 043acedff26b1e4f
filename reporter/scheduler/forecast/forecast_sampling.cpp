#include "reporter/scheduler/forecast/forecast_sampling.h"

#include <algorithm>

#include "reporter/scheduler/forecast/forecast.h"

namespace gpu_report {
namespace {

constexpr size_t k_most_samples = 2000;
constexpr size_t k_most_new_samples = 4;

void follow(ForecastSample& sample, const Cluster& cluster, const StartOf& start_of) {
    const Job* job = find_job(cluster.jobs, sample.job);
    const auto start = start_of(sample.job, sample.time);
    sample.has_started = start.has_value();
    // A job that was held or cancelled tells only that it would have waited this long.
    if (start ||
        (job != nullptr && job->is_waiting() && read_wait_reason(job->reason).kind < WaitReason::blocked)) {
        sample.wait = std::max<Seconds>(start.value_or(cluster.time) - sample.time, 0);
    }
}

}  // namespace

void update_forecast_samples(std::vector<ForecastSample>& samples, Scheduler& scheduler,
                             const StartOf& start_of) {
    const Cluster& cluster = scheduler.cluster();
    for (ForecastSample& sample : samples) {
        if (!sample.has_started) {
            follow(sample, cluster, start_of);
        }
    }
    const Queue& queue = scheduler.queue();
    // Forecasts that follow closely on each other say the same.
    if (!samples.empty() && std::abs(cluster.time - samples.back().time) <
                                std::min(samples.back().simulated.middle / 4, k_hour)) {
        return;
    }
    std::vector<size_t> waiting;
    for (size_t place = 0; place < queue.jobs().size(); ++place) {
        // The id of an array passes on to its last task.
        if (const QueuedJob& entry = queue.jobs()[place];
            entry.reason->kind == WaitReason::resources && entry.job->request.tasks == 1) {
            waiting.push_back(place);
        }
    }
    const size_t step = (waiting.size() + k_most_new_samples - 1) / k_most_new_samples;
    std::vector<size_t> places;
    for (size_t i = step / 2; i < waiting.size(); i += step) {
        places.push_back(waiting[i]);
    }
    const std::vector<Forecast> forecasts = forecast_starts(queue, scheduler.limits(), places);
    for (size_t i = 0; i < places.size(); ++i) {
        const QueuedJob& entry = queue.jobs()[places[i]];
        if (const Forecast& one = forecasts[i]; one.simulated && one.likely) {
            const Time now = cluster.time;
            samples.push_back({entry.job->info.id,
                               now,
                               entry.only_type().value_or(""),
                               *one.simulated,
                               one.baseline,
                               {one.likely->from - now, one.likely->middle - now, one.likely->to - now}});
        }
    }
    samples.erase(samples.begin(),
                  samples.end() - static_cast<ptrdiff_t>(std::min(samples.size(), k_most_samples)));
}

}  // namespace gpu_report
