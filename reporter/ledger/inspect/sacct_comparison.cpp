#include "reporter/ledger/inspect/sacct_comparison.h"

#include <algorithm>
#include <cmath>

#include "reporter/ledger/index/record_codec.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/writers/sync.h"
#include "reporter/slurm/sacct.h"
#include "reporter/slurm/sacctmgr.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// What one side says of a job id within the window.
struct JobSide {
    std::optional<JobInfo> job;
    Seconds seconds = 0;
    double gpu_seconds = 0;
    bool used_gpus = false;
    bool gpus_are_known = true;
    bool is_open = false;

    std::optional<double> gpu_hours() const {
        return job && gpus_are_known ? std::optional(gpu_seconds / k_hour) : std::nullopt;
    }
};

JobSide side_of(const std::vector<Run>& runs, const std::string& cluster, Window window) {
    const OpenRunLimits limits{current_time()};
    const auto within = [&](Time start, Time end) {
        return std::max<Seconds>(std::min(end, window.to) - std::max(start, window.from), 0);
    };
    JobSide side;
    for (const Run& run : runs) {
        const Time start = run.start.value_or(run.end);
        const Time end = limits.end_of(run.ending, start, run.end);
        if (run.job.cluster != cluster || !window.overlaps(start, end)) {
            continue;
        }
        side.job = run.job;
        side.seconds += within(start, end);
        side.used_gpus = side.used_gpus || run.used_gpus;
        side.is_open = side.is_open || is_open(run.ending) || run.ending == Ending::snapshot;
        for (const Holding& holding : run.holdings) {
            side.gpu_seconds +=
                holding.gpus * static_cast<double>(within(
                                   holding.start, limits.end_of(holding.ending, holding.start, holding.end)));
            side.gpus_are_known = side.gpus_are_known && holding.amount_known;
        }
    }
    return side;
}

// Empty if they agree.
Message difference_between(const JobSide& ours, const JobSide& slurms) {
    if (!ours.job || !slurms.job) {
        return ours.job ? "only_in_ledger"_msg : "only_in_sacct"_msg;
    }
    const JobInfo& a = *ours.job;
    const JobInfo& b = *slurms.job;
    if (ours.is_open) {
        return "ledger_has_no_end"_msg;
    }
    if (ours.seconds != slurms.seconds) {
        return "run_time_differs_from_sacct"_msg(ours.seconds, slurms.seconds);
    }
    if (slurms.gpus_are_known && std::abs(ours.gpu_seconds - slurms.gpu_seconds) > 0.5) {
        return "gpus_differ_from_sacct"_msg;
    }
    if (a.user.starts_with(k_pseudonym_prefix)) {
        return {};
    }
    if (is_true_name(b.user) && compare_owners(a, b) != Owners::same) {
        return "user_differs_from_sacct"_msg(a.user, b.user);
    }
    return b.account.empty() || equals_ignoring_case(a.account, b.account)
               ? Message()
               : "account_differs_from_sacct"_msg(a.account, b.account);
}

// The rows are kept as the ledger keeps its own, because a year of them does not fit in memory.
class SacctRows {
public:
    explicit SacctRows(const std::string& state_dir) : m_no_index(state_dir, false) {}

    void add(Record record, const std::string& cluster) {
        SlurmView& view = record.slurm.value();
        view.seen = view.end ? view.seen : std::max(current_time(), view.start);
        record.job.cluster = cluster;
        m_shows_gpus = m_shows_gpus || !view.gpus.empty() || view.shards > 0;
        UnindexedRecords::Batch batch;
        RecordEncoder(nullptr).append_entry({&record, 1}, batch.entries);
        m_records.add(batch);
    }

    bool shows_gpus() const { return m_shows_gpus; }
    const UnindexedRecords& records() const { return m_records; }
    void read(std::span<const JobId> ids, const RecordSink& sink) {
        m_records.read_with(m_no_index, ids, sink);
    }

private:
    Index m_no_index;
    UnindexedRecords m_records{""};
    bool m_shows_gpus = false;
};

void compare_jobs(Ledger& ledger, SacctRows& rows, SacctComparison& result, SumReconciler& sums) {
    std::map<uint32_t, std::vector<JobId>> by_segment;
    for (const uint32_t segment : rows.records().segments()) {
        by_segment[segment] = rows.records().ids_in(segment);
    }
    ledger.scan({.window = result.window, .cpu_jobs_too = true}, [&](const RowBatch& some) {
        for (const UsageRow& row : some) {
            by_segment[row.job / k_segment_ids].push_back(row.job);
        }
    });
    for (auto& [segment, some] : by_segment) {
        const std::vector<JobId> ids = distinct(std::move(some));
        std::map<JobId, std::pair<std::vector<Run>, std::vector<Run>>> sides;
        ledger.read_runs(ids, [&](std::vector<Run>& runs) {
            if (!runs.empty()) {
                const JobId id = runs.front().job.id;
                sides[id].first = std::move(runs);
            }
        });
        rows.read(ids, [&](JobId id, const std::vector<Record>& records) {
            sides[id].second = merge_records(records);
        });
        for (const auto& [id, runs] : sides) {
            sums.add_job(runs.first, runs.second);
            const JobSide ours = side_of(runs.first, result.cluster, result.window);
            JobSide slurms = side_of(runs.second, result.cluster, result.window);
            slurms.gpus_are_known = slurms.gpus_are_known && rows.shows_gpus();
            if (slurms.is_open || !(ours.used_gpus || slurms.used_gpus)) {
                continue;
            }
            ++result.jobs;
            if (Message what = difference_between(ours, slurms); !what.empty()) {
                result.differences.push_back({ours.job ? *ours.job : slurms.job.value(), std::move(what),
                                              ours.gpu_hours(), slurms.gpu_hours()});
            }
        }
    }
}

// slurmdbd adds up the hours of its own clock, each once it is over.
Window whole_hours_in(Window window, const TimeZone& zone) {
    const auto hour_of = [&](Time time) { return time - (time + zone.offset_at(time)) % k_hour; };
    return {hour_of(window.from + k_hour - 1), hour_of(window.to)};
}

}  // namespace

SacctComparison compare_with_sacct(const std::string& state_dir, SlurmClient& controller,
                                   SlurmClient& database, const std::string& cluster, Window window,
                                   const TimeZone& zone_of_site, Warnings& warnings) {
    const SlurmConfig config = parse_config(controller.ask({config_request()})[0]);
    if (!config.has_database) {
        throw SourceError("no_history_to_compare"_msg);
    }
    require_all_jobs_visible(config, config, database);
    const PrivateData privacy = read_database_privacy(database);
    require_all_jobs_visible(privacy, config, database);
    window.from = std::min(std::max(window.from, Pruning::read(state_dir).before), window.to);
    SacctComparison result{cluster.empty() ? config.cluster : to_lower(cluster), window};
    SacctRows rows(state_dir);
    Sacct sacct(database, result.cluster == config.cluster ? "" : result.cluster, warnings,
                Sacct::Steps::left_out);
    sacct.read_window(
        window, [&](Record record) { rows.add(std::move(record), result.cluster); }, [](Time) {});
    if (!sacct.is_complete()) {
        throw SourceError("sacct_incomplete_nothing_compared"_msg(warnings.back()));
    }
    const Window hours = whole_hours_in(window, zone_of_site);
    std::optional<SlurmSums> slurms;
    try {
        require_all_jobs_visible({.jobs_are_private = privacy.usage_is_private}, config, database);
        slurms = hours.length() > 0 ? std::optional(read_slurm_sums(database, result.cluster, hours))
                                    : std::nullopt;
    } catch (const SourceError& error) {
        warnings.push_back("sreport_not_compared"_msg(error.message()));
    }
    with_ledger(state_dir, {.depth = ScanDepth::all_files}, [&](Ledger& ledger) {
        result = {result.cluster, window};
        SumReconciler sums(result.cluster, hours);
        compare_jobs(ledger, rows, result, sums);
        result.with_sreport = slurms ? std::optional(sums.finish(*slurms)) : std::nullopt;
    });
    if (!rows.shows_gpus() && result.jobs > 0) {
        warnings.push_back("compared_without_gpus"_msg);
    }
    return result;
}

}  // namespace gpu_report
