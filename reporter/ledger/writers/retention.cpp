#include "reporter/ledger/writers/retention.h"

#include "reporter/ledger/writers/compact.h"
#include "reporter/ledger/writers/forget.h"
#include "reporter/ledger/writers/import_log.h"
#include "reporter/ledger/writers/prune.h"
#include "reporter/ledger/writers/undo_import.h"
#include "reporter/util/log.h"

namespace gpu_report {
namespace {

// The rest is left for the next sync, which must not be kept waiting.
constexpr std::chrono::seconds k_sealing_limit{30};

void prune_by_age(LedgerWriter& writer, const Retention& retention, Warnings& warnings) {
    const Time now = current_time();
    const Time oldest = parse_time(retention.keep_for, now, retention.zone).value();
    // A prune rebuilds the index, so a long history goes a month at a time.
    const Time before = start_of(now - oldest >= 365 * k_day ? CalendarUnit::month : CalendarUnit::day,
                                 oldest, retention.zone);
    bool has_older_jobs = false;
    if (before > writer.pruning().before) {
        writer.with_ledger([&](Ledger& ledger) { has_older_jobs = count_jobs_to_prune(ledger, before) > 0; });
    }
    if (has_older_jobs) {
        log_note("pruned_by_keep_for"_msg(prune(writer, before, warnings).jobs,
                                          format_local(before, retention.zone)));
    }
}

}  // namespace

void finish_interrupted_work(LedgerWriter& writer, Warnings& warnings) {
    if (!writer.pruning().is_finished) {
        prune(writer, writer.pruning().before, warnings);
        log_note("finished_interrupted_prune"_msg);
    }
    if (const auto import = import_being_undone(writer.state_dir())) {
        undo_import(writer, *import, warnings);
        log_note("finished_interrupted_undo"_msg);
    }
    finish_forgetting(writer);
}

void apply_retention(LedgerWriter& writer, const Retention& retention, Warnings& warnings) {
    finish_interrupted_work(writer, warnings);
    if (!retention.keep_for.empty()) {
        prune_by_age(writer, retention, warnings);
    }
    if (!retention.compact_after.empty()) {
        const Time before = parse_time(retention.compact_after, current_time(), retention.zone).value();
        for (const SealedMonth& month : compact(writer, before, warnings, k_sealing_limit)) {
            log_note("sealed_by_compact_after"_msg(month.path));
        }
    }
}

}  // namespace gpu_report
