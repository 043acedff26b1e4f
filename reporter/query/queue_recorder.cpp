#include "reporter/query/queue_recorder.h"

#include <algorithm>
#include <set>

#include "reporter/ledger/store/demand_files.h"
#include "reporter/ledger/store/forecast_files.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/live/live_cluster.h"
#include "reporter/scheduler/forecast/forecast_sampling.h"
#include "reporter/scheduler/queue/demand_sampling.h"
#include "reporter/util/file_system.h"

namespace gpu_report {
namespace {

// Of the jobs that the samples still wait for.
std::multimap<JobId, Time> starts_in_ledger(const std::string& state_dir, const Cluster& cluster,
                                            const std::vector<ForecastSample>& samples) {
    std::multimap<JobId, Time> starts;
    std::set<JobId> awaited;
    // One that has been gone for a day was cancelled.
    Window window{cluster.time, cluster.time + 1};
    for (const ForecastSample& sample : samples) {
        if (const Time seen = sample.time + sample.wait; !sample.has_started && seen > cluster.time - k_day) {
            awaited.insert(sample.job);
            window.from = std::min(window.from, seen - k_minute);
        }
    }
    if (!awaited.empty()) {
        with_ledger(state_dir, {}, [&](Ledger& ledger) {
            ledger.scan({window}, [&](std::span<const UsageRow> rows) {
                const Dictionary& names = ledger.dictionary();
                for (const UsageRow& row : rows) {
                    if (awaited.contains(row.job) &&
                        names.name(names.labels()[row.labels].cluster) == cluster.name) {
                        starts.emplace(row.job, row.start);
                    }
                }
            });
        });
    }
    return starts;
}

void record_forecasts(const std::string& state_dir, Scheduler& scheduler) {
    const Cluster& cluster = scheduler.cluster();
    std::vector<ForecastSample> samples = read_forecast_samples(state_dir, cluster.name);
    const auto starts = starts_in_ledger(state_dir, cluster, samples);
    update_forecast_samples(samples, scheduler, [&](JobId job, Time from) {
        std::optional<Time> first;
        for (auto [start, end] = starts.equal_range(job); start != end; ++start) {
            // A node's clock can be a little behind the controller's.
            first =
                start->second < from - k_minute ? first : std::min(first.value_or(k_max_time), start->second);
        }
        return first;
    });
    if (!samples.empty()) {
        save_forecast_samples(state_dir, cluster.name, samples);
    }
}

}  // namespace

void record_queue(const Settings& settings, Warnings& warnings) {
    try {
        LocalSlurm controller(settings.slurm_timeout);
        Warnings told_by_sync;
        const std::string& state_dir = required_state_dir(settings);
        const Cluster cluster = read_live_cluster(
            controller,
            {{.jobs = JobQuery::planning, .with_holders = false, .limits = LimitQuery::of_everyone},
             false,
             state_dir,
             {}},
            told_by_sync);
        const AsOwner as_owner(state_dir);
        Scheduler scheduler(cluster);
        save_demand_samples(state_dir, cluster.name, sample_demand(scheduler));
        record_forecasts(state_dir, scheduler);
    } catch (const std::runtime_error& error) {
        warnings.push_back("queue_not_noted"_msg(message_of(error)));
    }
}

}  // namespace gpu_report
