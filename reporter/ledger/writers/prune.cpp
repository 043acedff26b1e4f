#include "reporter/ledger/writers/prune.h"

#include <algorithm>
#include <tuple>

namespace gpu_report {
namespace {

// A node's epilog can come this long after the job's end, if a process could not be killed.
constexpr Seconds k_latest_epilog = 7 * k_day;

// Fills in the jobs that go, and those that stay although they began earlier.
void sort_jobs(Ledger& ledger, PrunePlan& plan) {
    const Time before = plan.pruning.before;
    const OpenRunLimits limits{current_time()};
    std::vector<JobId> kept;
    std::vector<JobId> just_ended;
    ledger.scan({.window = {0, before + k_clock_tolerance}, .cpu_jobs_too = true}, [&](const RowBatch& rows) {
        for_each_job(rows, [&](std::span<const UsageRow> job) {
            Time start = k_max_time;
            Time end = 0;
            for (const UsageRow& row : job) {
                start = std::min<Time>(start, row.start);
                end = std::max(end, limits.end_of(row.ending(), row.start, row.end));
            }
            if (start < before + k_clock_tolerance && (end > before || start >= before)) {
                kept.push_back(job[0].job);
            } else if (start < before) {
                ++plan.jobs;
                if (end > before - k_latest_epilog) {
                    just_ended.push_back(job[0].job);
                }
            }
        });
    });
    const Pruning with_none_kept{before, {}};
    ledger.read_records(distinct(std::move(just_ended)), [&](JobId id, std::vector<Record>& records) {
        if (std::ranges::any_of(records, [&](const Record& record) {
                return earliest_time_in(record) < before && !with_none_kept.drops(record);
            })) {
            kept.push_back(id);
            --plan.jobs;
        }
    });
    plan.pruning.kept = distinct(std::move(kept));
}

bool is_old_site_record(const Record& record, const std::string& month, Time before) {
    return !is_about_a_job(record.kind) && utc_month_in(month).to <= before &&
           is_finished(month, current_time());
}

Editor editor_for(const Pruning& pruning) {
    return {[&](const std::string& month, const Record& record) {
        return pruning.drops(record) || is_old_site_record(record, month, pruning.before) ? Edit::drop
                                                                                          : Edit::keep;
    }};
}

}  // namespace

int64_t count_jobs_to_prune(Ledger& ledger, Time before) {
    PrunePlan plan{{before, {}}};
    sort_jobs(ledger, plan);
    return plan.jobs;
}

PrunePlan plan_prune(Ledger& ledger, const std::string& state_dir, Time before) {
    PrunePlan plan{{std::max(before, ledger.manifest().head.pruned_before), {}}};
    sort_jobs(ledger, plan);
    std::map<std::tuple<RecordKind, std::string, std::string>, Record> latest;
    const Editor editor = editor_for(plan.pruning);
    plan.edits =
        plan_edits(state_dir, list_ledger_files(state_dir), {[&](const std::string& month, Record& record) {
                       if (is_old_site_record(record, month, plan.pruning.before)) {
                           Record& last = latest[{record.kind, record.job.cluster, subject_of(record)}];
                           last = record.time >= last.time ? record : last;
                       }
                       return editor.edit(month, record);
                   }});
    plan.edits.refuse_links(state_dir);
    for (auto& [key, record] : latest) {
        plan.site.push_back(std::move(record));
    }
    return plan;
}

PrunePlan prune(LedgerWriter& writer, Time before, Warnings& warnings) {
    PrunePlan plan;
    Pruning& pruning = writer.pruning();
    writer.update_index(nullptr);
    writer.with_ledger([&](Ledger& ledger) {
        plan = plan_prune(ledger, writer.state_dir(), before);
        ledger.month_log().expect_fewer(writer.state(), plan.edits.months(), plan.pruning.before);
    });
    // With nothing to remove, history still begins where it did.
    if (plan.edits.records == 0 && pruning.is_finished) {
        return plan;
    }
    pruning = plan.pruning;
    pruning.is_finished = false;
    pruning.save(writer.state());
    writer.append(plan.site);
    rewrite_files(writer.state(), plan.edits.files, editor_for(pruning));
    writer.rebuild_index(&warnings);
    pruning.is_finished = true;
    pruning.save(writer.state());
    return plan;
}

}  // namespace gpu_report
