#include "reporter/slurm/events.h"

#include <algorithm>

#include "reporter/model/coverage.h"
#include "reporter/slurm/sacctmgr.h"
#include "spank/base/text.h"
#include "spank/record/gres.h"

namespace gpu_report {
namespace {

// sacctmgr silently takes an earlier time for none, and then lists only the last day.
constexpr Time k_earliest_uts = 1'000'000;

// With TrackSlurmctldDown, the controller's own outages are listed too, with no nodes.
std::vector<SlurmEvent> events_in(std::string_view text) {
    std::vector<SlurmEvent> events;
    for (const auto& row : rows_in(text, 4)) {
        if (const auto start = parse_number<Time>(row[1]); start && !row[0].empty()) {
            events.push_back({std::string(row[0]),
                              {*start, parse_number<Time>(row[2]).value_or(k_max_time)},
                              parse_tres(row[3]).value_or(Allocation{}).gpus});
            std::ranges::sort(events.back().gpus, {}, &GpuAmount::type);
        }
    }
    std::ranges::stable_sort(events, {}, [](const SlurmEvent& event) { return event.during.from; });
    return events;
}

// "12 months", "30 days*" or "NONE".
Time purged_until(std::string_view setting, Time now) {
    const auto words = split_words(setting);
    const auto count = words.size() == 2 ? parse_number<int64_t>(words[0]) : std::nullopt;
    const Seconds unit = !count                         ? 0
                         : words[1].starts_with("hour") ? k_hour
                         : words[1].starts_with("day")  ? k_day
                                                        : 28 * k_day;
    return count ? now - *count * unit : 0;
}

}  // namespace

DownTime SlurmEvents::down_time() const {
    DownTime down;
    if (window.length() > 0) {
        down.known = {window};
    }
    for (const SlurmEvent& event : of_nodes) {
        if (const Window part = clipped(event.during, window); part.length() > 0) {
            down.by_node[event.nodes].push_back(part);
        }
    }
    for (auto& [node, times] : down.by_node) {
        times = uncovered(window, uncovered(window, times));
    }
    return down;
}

SlurmEvents read_events(SlurmClient& database, const std::string& cluster, Window window) {
    const auto answers = database.ask(
        {show("cluster events", {"event", "event=cluster", "all_time", "cluster=" + cluster,
                                 "format=ClusterNodes,Start,End,TRES"}),
         show("node events", {"event", "event=node", "cluster=" + cluster,
                              "start=uts" + std::to_string(std::max(window.from, k_earliest_uts)),
                              "end=uts" + std::to_string(window.to), "format=NodeName,Start,End,TRES"}),
         database_settings_request()});
    SlurmEvents events{events_in(answers[0]), events_in(answers[1]), window};
    events.window.from = std::max(
        {window.from, events.of_cluster.empty() ? window.to : events.of_cluster.front().during.from,
         purged_until(database_setting(answers[2], "PurgeEventAfter").value_or(""), database.now())});
    return events;
}

}  // namespace gpu_report
