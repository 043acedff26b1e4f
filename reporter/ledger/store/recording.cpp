#include "reporter/ledger/store/recording.h"

#include <algorithm>
#include <map>

#include "reporter/ledger/store/layout.h"
#include "reporter/ledger/store/read_log.h"
#include "reporter/model/history.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

struct Recording {
    Time watched_from = k_max_time;  // by the plugin or by sync, which are taken to go on
    std::vector<Window> read;
};

Recording recording_of(const std::string& cluster, const Manifest& present, const ReadLog& log,
                       const std::vector<Gap>& gaps) {
    Recording recording;
    for (const auto& [path, month] : present.months) {
        if (!equals_ignoring_case(cluster_in(path), cluster)) {
            continue;
        }
        recording.watched_from = std::min(recording.watched_from, month.contents.watched_from);
        // Where an import left no entry, as those of version 0.1 did, its jobs tell what it covered.
        const auto is_of_month = [written = utc_month_in(path)](const ReadLog::Entry& entry) {
            return written.overlaps(entry.import, entry.import);
        };
        if (month.contents.imported.length() >= 0 && std::ranges::none_of(log.entries(), is_of_month)) {
            recording.read.push_back(month.contents.imported);
        }
    }
    for (const ReadLog::Entry& entry : log.entries()) {
        if (entry.import == 0) {
            recording.watched_from =
                std::min(recording.watched_from, entry.during.from > 0 ? entry.during.from : entry.during.to);
        }
    }
    // What was lost had been recorded.
    for (const Gap& gap : gaps) {
        if (gap.kind == Gap::Kind::lost && gap.concerns(cluster)) {
            recording.watched_from = std::min(recording.watched_from, gap.during.from);
        }
    }
    for (const ReadLog::Entry& entry : log.entries()) {
        const bool is_since_recording_began = entry.import == 0 && entry.during.from == 0;
        recording.read.push_back(
            {is_since_recording_began ? recording.watched_from : entry.during.from, entry.during.to});
    }
    return recording;
}

}  // namespace

void add_recording_gaps(const Manifest& present, const std::string& state_dir, std::vector<Gap>& gaps) {
    std::vector<std::string> clusters;
    for (const auto& [path, month] : present.months) {
        clusters.push_back(to_lower(cluster_in(path)));
    }
    const Time pruned_before = present.head.pruned_before;
    for (const std::string& cluster : distinct(std::move(clusters))) {
        const ReadLog log(state_dir, cluster);
        auto [watched_from, read] = recording_of(cluster, present, log, gaps);
        Time began = watched_from;
        std::ranges::for_each(read, [&](Window time) { began = std::min(began, time.from); });
        if (began == k_max_time) {
            continue;
        }
        // A prune takes the record of that with it.
        gaps.push_back({Gap::Kind::unrecorded, cluster, {0, pruned_before > 0 ? 0 : began}});
        for (const Window time : uncovered({std::max(began, pruned_before), watched_from}, read)) {
            gaps.push_back({Gap::Kind::unrecorded, cluster, time});
        }
        if (log.synced_until()) {
            for (const Window time : uncovered({std::max(watched_from, pruned_before), k_max_time}, read)) {
                gaps.push_back({Gap::Kind::unread, cluster, time});
            }
        }
    }
}

}  // namespace gpu_report
