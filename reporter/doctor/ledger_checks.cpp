#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "reporter/doctor/checks.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/live/open_runs.h"
#include "reporter/util/display_text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Level = Diagnostic::Level;

constexpr Seconds k_greatest_skew = 30;

// A hook runs after the moment that Slurm notes, and never before. So the least difference is the clock's.
std::optional<Seconds> skew_in(const RecentJobs::mapped_type& recents) {
    std::optional<Seconds> skew;
    for (const auto& [recent, records] : recents) {
        const auto last = std::ranges::max_element(
            records, {}, [](const Record& record) { return std::pair(record.time, record.kind); });
        if (last == records.end() || last->kind != RecordKind::end || !recent.end) {
            continue;
        }
        const Seconds least =
            std::min(last->time - *recent.end, last->start.value_or(k_max_time) - recent.start);
        skew = std::min(skew.value_or(least), least);
    }
    return skew;
}

}  // namespace

Diagnostics check_recording(const Installation& site) {
    std::vector<std::string> silent;
    std::vector<std::string> doubtful;
    const RecentJobs& recent_jobs = site.recent_jobs.get();
    for (const auto& [node, recents] : recent_jobs) {
        // A job that has run no step on a node has had no prolog there, but its epilog always comes.
        const auto latest = std::ranges::find_if(
            recents, [](const auto& item) { return item.first.end || !item.second.empty(); });
        if (latest == recents.end() || latest->second.empty()) {
            (latest == recents.end() ? doubtful : silent).push_back(node);
        }
    }
    constexpr MessageId k_fix = "fix_restart_slurmd"_msg;
    Diagnostics found;
    if (!silent.empty()) {
        found.push_back({Level::problem, "nodes_did_not_record"_msg(compress_hostlist(silent)), k_fix});
    }
    if (!doubtful.empty()) {
        found.push_back(
            {Level::warning, "nodes_recorded_no_running_job"_msg(compress_hostlist(doubtful)), k_fix});
    }
    if (recent_jobs.empty()) {
        return {{Level::skipped, "no_gpu_job_lately"_msg}};
    }
    return or_ok(std::move(found), "nodes_recorded_jobs"_msg(recent_jobs.size()));
}

Diagnostics check_indices(const Installation& site) {
    std::map<std::pair<JobId, std::string>, std::set<int>> recorded;
    for (const OpenRuns::Place& place : read_open_runs(required_state_dir(site.settings), {}, false).places) {
        if (const Job* job = place.job_in(site.cluster); job != nullptr && job->is_running()) {
            recorded[{place.job, place.node}].insert(place.indices.begin(), place.indices.end());
        }
    }
    std::vector<Message> differences;
    int64_t compared = 0;
    for (const auto& [id, detail] : site.details) {
        for (const auto& [node, gres] : detail.gres_by_node) {
            const auto ours = recorded.find({id, node});
            const auto gpus = held_gpus(gres, [](int) { return std::nullopt; });
            if (ours == recorded.end() || !gpus) {
                continue;
            }
            ++compared;
            std::set<int> slurms;
            std::ranges::transform(*gpus, std::inserter(slurms, slurms.end()), &HeldGpu::index);
            if (slurms != ours->second) {
                differences.push_back(
                    "indices_differ"_msg(id, node, format_indices({ours->second.begin(), ours->second.end()}),
                                         format_indices({slurms.begin(), slurms.end()})));
            }
        }
    }
    if (!differences.empty()) {
        return {{Level::problem, listed(differences, 3), "fix_node_configuration"_msg}};
    }
    return compared == 0 ? Diagnostics{{Level::skipped, "no_recorded_job_running"_msg}}
                         : or_ok({}, "ledger_agrees_on_allocations"_msg(compared));
}

Diagnostics check_clocks(const Installation& site) {
    std::vector<Message> skewed;
    int64_t compared = 0;
    for (const auto& [node, recents] : site.recent_jobs.get()) {
        const auto skew = skew_in(recents);
        compared += skew ? 1 : 0;
        if (skew && std::abs(*skew) > k_greatest_skew) {
            const std::string amount = format_duration(std::abs(*skew));
            skewed.push_back(*skew > 0 ? "clock_ahead"_msg(node, amount) : "clock_behind"_msg(node, amount));
        }
    }
    if (!skewed.empty()) {
        return {{Level::problem, "by_controllers_clock"_msg(listed(skewed)), "fix_clocks"_msg}};
    }
    return compared == 0 ? Diagnostics{{Level::skipped, "no_recorded_job_ended"_msg}}
                         : or_ok({}, "clocks_agree"_msg(compared));
}

}  // namespace gpu_report
