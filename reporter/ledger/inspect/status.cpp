#include "reporter/ledger/inspect/status.h"

#include <algorithm>
#include <set>

#include "reporter/ledger/writers/rewrite.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// Only this many of a node's latest jobs are looked at, from this long before the cluster's last.
constexpr size_t k_jobs_a_node = 20;
constexpr Seconds k_lately = 30 * k_day;
constexpr Seconds k_delivery_time = k_minute;

using Place = std::pair<std::string, std::string>;
// The start and id of each, the latest first.
using LatestJobs = std::set<std::pair<Time, JobId>, std::greater<>>;

void count_jobs(Ledger& ledger, LedgerStatus& status) {
    struct Counts {
        std::map<Time, int64_t> by_day;
        Window span{k_max_time, 0};
    };
    std::map<NameId, Counts> by_cluster;
    const OpenRunLimits limits{current_time()};
    ledger.scan({.cpu_jobs_too = true, .measures = MeasureRows::none}, [&](const RowBatch& rows) {
        for (const UsageRow& row : rows) {
            Counts& counts = by_cluster[ledger.dictionary().labels()[row.labels].cluster];
            counts.by_day[row.start / k_day] += row.has(UsageRow::first_of_job) ? 1 : 0;
            counts.span = {std::min<Time>(counts.span.from, row.start),
                           std::max(counts.span.to, limits.end_of(row.ending(), row.start, row.end))};
        }
    });
    for (const auto& [name, counts] : by_cluster) {
        ClusterStatus& cluster = status.clusters[ledger.dictionary().name(name)];
        cluster.span = counts.span;
        for (const auto& [day, jobs] : counts.by_day) {
            cluster.months[ledger_month(day * k_day)].jobs += jobs;
        }
    }
}

// A directory's name is escaped, and may be in another letter case.
ClusterStatus& cluster_of(const std::string& directory, LedgerStatus& status) {
    const auto known = std::ranges::find_if(status.clusters, [&](const auto& cluster) {
        return equals_ignoring_case(file_name_for(cluster.first), directory);
    });
    return known != status.clusters.end() ? known->second : status.clusters[directory];
}

void count_files(const Ledger& ledger, const std::string& state_dir, LedgerStatus& status) {
    for (const auto& [path, names] : list_ledger_files(state_dir)) {
        MonthStatus& month = cluster_of(cluster_in(path), status).months[path.substr(path.find('/') + 1)];
        month.is_sealed =
            (month.files == 0 || month.is_sealed) && !names.empty() && std::ranges::all_of(names, is_sealed);
        month.files += std::ssize(names);
        month.bytes += size_of_files(state_dir, path, names);
        if (const auto known = ledger.manifest().months.find(path); known != ledger.manifest().months.end()) {
            month.records += static_cast<int64_t>(known->second.contents.records);
        }
    }
    for (const std::string& name : names_in_directory(state_dir + "/index")) {
        status.index_bytes += info_of(state_dir + "/index/" + name).value_or(FileInfo{}).size;
    }
}

std::map<Place, LatestJobs> latest_jobs_by_node(Ledger& ledger, const LedgerStatus& status) {
    std::map<Place, LatestJobs> by_node;
    const Dictionary& dictionary = ledger.dictionary();
    for (const auto& entry : status.clusters) {
        const Window window{entry.second.span.to - k_lately, current_time() - k_delivery_time};
        ledger.scan({.window = window, .measures = MeasureRows::none}, [&](const RowBatch& rows) {
            for (const UsageRow& row : rows) {
                if (row.has(UsageRow::of_gpu_job) && !row.has(UsageRow::measure) && row.gpus > 0 &&
                    row.node != 0 && window.overlaps(row.start, row.end) &&
                    dictionary.name(dictionary.labels()[row.labels].cluster) == entry.first) {
                    LatestJobs& jobs = by_node[{entry.first, dictionary.name(row.node)}];
                    if (jobs.emplace(row.start, row.job); jobs.size() > k_jobs_a_node) {
                        jobs.erase(std::prev(jobs.end()));
                    }
                }
            }
        });
    }
    return by_node;
}

void find_quiet_nodes(Ledger& ledger, LedgerStatus& status) {
    const std::map<Place, LatestJobs> by_node = latest_jobs_by_node(ledger, status);
    std::vector<JobId> ids;
    for (const auto& [place, jobs] : by_node) {
        std::ranges::transform(jobs, std::back_inserter(ids), &std::pair<Time, JobId>::second);
    }
    std::map<std::pair<Place, JobId>, Time> recorded;
    ledger.read_records(distinct(std::move(ids)), [&](JobId id, const std::vector<Record>& records) {
        for (const Record& record : records) {
            if (record.source == RecordSource::plugin || record.source == RecordSource::queue) {
                Time& last = recorded[{{record.job.cluster, record.node}, id}];
                last = std::max(last, record.time);
            }
        }
    });
    for (const auto& [place, jobs] : by_node) {
        QuietNode node{place.second, 0, false, jobs.begin()->second};
        for (const auto& [start, id] : jobs) {
            // An id can have been another job's long ago.
            if (const auto record = recorded.find({place, id});
                record != recorded.end() && record->second >= start - k_clock_tolerance) {
                node.last_record = std::max(node.last_record.value_or(0), record->second);
            } else if (!node.last_record) {
                ++node.missed_jobs;
            }
        }
        node.may_have_missed_more = !node.last_record && jobs.size() == k_jobs_a_node;
        if (node.missed_jobs > 0) {
            status.clusters[place.first].quiet_nodes.push_back(std::move(node));
        }
    }
    for (auto& [name, cluster] : status.clusters) {
        std::ranges::sort(cluster.quiet_nodes, natural_less, &QuietNode::name);
    }
}

}  // namespace

MonthStatus ClusterStatus::total() const {
    MonthStatus sum;
    for (const auto& [name, month] : months) {
        sum = {sum.jobs + month.jobs, sum.records + month.records, sum.files + month.files,
               sum.bytes + month.bytes};
    }
    return sum;
}

LedgerStatus read_status(Ledger& ledger, const std::string& state_dir) {
    LedgerStatus status;
    count_jobs(ledger, status);
    find_quiet_nodes(ledger, status);
    count_files(ledger, state_dir, status);
    if (const Time before = ledger.manifest().head.pruned_before; before > 0) {
        status.pruned_before = before;
    }
    for (Gap& gap : ledger.lost_times()) {
        cluster_of(gap.cluster, status).gaps.push_back(std::move(gap));
    }
    status.indexed_at = ledger.indexed_at() != 0 ? std::optional(ledger.indexed_at()) : std::nullopt;
    return status;
}

}  // namespace gpu_report
