#include "reporter/scheduler/pending/pending.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "reporter/scheduler/pending/explanation.h"
#include "reporter/scheduler/pending/suggestions.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// "1-3,7", from the ids of single tasks and the lists of those that are still one job.
std::string task_list(const std::vector<const Job*>& members) {
    std::vector<std::pair<uint32_t, std::string>> parts;
    for (const Job* job : members) {
        const std::string& list = job->request.task_ids;
        parts.emplace_back(job->info.array ? job->info.array->position : UINT32_MAX, list);
    }
    std::ranges::sort(parts);
    std::vector<std::string> texts;
    for (size_t first = 0, last = 0; first < parts.size(); first = ++last) {
        while (last + 1 < parts.size() && parts[last + 1].second.empty() &&
               parts[last + 1].first == parts[last].first + 1) {
            ++last;
        }
        texts.push_back(!parts[first].second.empty() ? parts[first].second
                        : first == last              ? std::to_string(parts[first].first)
                                        : fmt::format("{}-{}", parts[first].first, parts[last].first));
    }
    return join(texts, ",");
}

}  // namespace

std::vector<PendingJob> find_pending(Scheduler& scheduler, const PendingRequest& request) {
    const Queue& queue = scheduler.queue();
    const Cluster& cluster = queue.cluster();
    std::vector<PendingJob> rows;
    std::vector<size_t> places;
    std::map<JobId, std::vector<const Job*>> arrays;
    std::map<JobId, size_t> last_places;
    for (size_t place = 0; place < queue.jobs().size(); ++place) {
        const QueuedJob& entry = queue.jobs()[place];
        if (!request.wants(entry)) {
            continue;
        }
        const JobId array = entry.job->array();
        if (array != 0) {
            arrays[array].push_back(entry.job);
            last_places[array] = place;
        }
        if (array == 0 || arrays[array].size() == 1) {
            rows.push_back({&cluster, entry, entry.job->label()});
            places.push_back(place);
        }
    }

    const std::vector<Ahead> ahead = queue.ahead_of(places);
    // Tasks that were requeued or changed are jobs of their own.
    std::vector<size_t> forecast_places = places;
    std::ranges::transform(last_places, std::back_inserter(forecast_places),
                           [](const auto& entry) { return entry.second; });
    forecast_places = distinct(std::move(forecast_places));
    // On a long queue, this and the suggestions take most of the time.
    auto forecasting = std::async(std::launch::async, [&] {
        LimitIndex own(cluster);
        return forecast_starts(queue, own, forecast_places);
    });
    Explainer explainer(scheduler, request);
    for (size_t i = 0; i < rows.size(); ++i) {
        PendingJob& row = rows[i];
        if (const auto members = arrays.find(row.job().array());
            members != arrays.end() && (members->second.size() > 1 || !row.job().info.array)) {
            row.display_id = fmt::format("{}_[{}]", members->first, task_list(members->second));
            row.tasks = 0;
            for (const Job* job : members->second) {
                row.tasks += job->request.tasks;
            }
        }
        row.ahead = cluster.lacks_jobs || !wants_gpus(row.job()) ? std::nullopt : std::optional(ahead[i]);
        explainer.explain(row);
    }
    add_suggestions(rows, scheduler, request);
    const std::vector<Forecast> forecasts = forecasting.get();
    const auto forecast_at = [&](size_t place) -> const Forecast& {
        return forecasts[static_cast<size_t>(std::ranges::lower_bound(forecast_places, place) -
                                             forecast_places.begin())];
    };
    for (size_t i = 0; i < rows.size(); ++i) {
        Forecast& own = rows[i].forecast = rows[i].can_start ? forecast_at(places[i]) : Forecast{};
        if (own.expected() && rows[i].tasks > 1) {
            const size_t place = last_places.at(rows[i].job().array());
            const Forecast& last = forecast_at(place);
            const auto start = queue.jobs()[place].job->request.tasks > 1 ? last.last_task : last.expected();
            own.last_task = start ? std::max({start, own.last_task, own.expected()}) : std::nullopt;
        }
    }
    // Old data can tell why a job waited, but not what will become of it.
    for (PendingJob& row : cluster.is_stale ? std::span(rows) : std::span<PendingJob>()) {
        row.forecast = {};
        row.suggestions.clear();
    }
    return rows;
}

}  // namespace gpu_report
