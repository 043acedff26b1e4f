#include "reporter/ledger/merge/merge.h"

#include <algorithm>
#include <tuple>

#include "reporter/ledger/merge/measures.h"
#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/merge/record_order.h"
#include "reporter/ledger/merge/run_builder.h"

namespace gpu_report {
namespace {

using merge::RunBuilder;

// Records with one id are of different jobs on different clusters, and for tasks known only by their array.
auto job_key(const Record* record) {
    const JobInfo& job = record->job;
    return std::tuple(std::string_view(job.cluster), job.id_is_of_array ? int64_t{job.array->position} : -1);
}

// A requeue keeps the id, and so does another job after the ids have wrapped around.
bool is_requeue(const Run& before, const Run& run) {
    if (compare_owners(before.job, run.job) != Owners::same) {
        return false;
    }
    if (run.job.restart && (before.job.restart || run.job.restart == 0U)) {
        return run.job.restart > before.job.restart.value_or(0);
    }
    constexpr Seconds k_longest_wait = 30 * k_day;
    const bool may_be_requeued =
        before.state == "NODE_FAIL" || before.state == "PREEMPTED" || before.state.empty();
    return run.job.restart || before.state == "REQUEUED" ||
           (may_be_requeued && run.start.value_or(run.end) - before.end < k_longest_wait);
}

void merge_job(std::span<const Record*> records, std::vector<Run>& runs) {
    std::vector<Time> retracted;
    merge::Bounds bounds;
    for (const Record* record : records) {
        if (record->retracted) {
            retracted.push_back(record->slurm->start);
        } else if (record->kind == RecordKind::run && record->estimated && record->slurm->end) {
            bounds.found_gone.push_back(*record->slurm->end);
        }
    }
    records = {records.begin(), std::remove_if(records.begin(), records.end(), [&](const Record* record) {
                   return record->slurm && std::ranges::count(retracted, record->slurm->start) > 0;
               })};

    std::vector<RunBuilder> builders = merge::builders_from_slurm(records);
    merge::add_node_intervals(records, builders);
    if (builders.size() > 1) {
        std::ranges::stable_sort(builders, {},
                                 [](const RunBuilder& d) { return d.start() ? d.start() : d.true_end(); });
    }
    for (size_t i = 0; i < builders.size(); ++i) {
        bounds.next_start = i + 1 < builders.size() ? builders[i + 1].start() : std::nullopt;
        Run run = merge::build_run(builders[i], bounds);
        run.continues_job = i > 0 && is_requeue(runs.back(), run);
        if (run.continues_job) {
            Run& before = runs.back();
            before.state_is_inferred = before.state.empty();
            before.state = before.state.empty() ? "REQUEUED" : before.state;
            // Slurm keeps no record of a launch that failed at once.
            before.launch_failed =
                before.launch_failed || (builders[i - 1].phases.empty() && !builders[i].phases.empty());
            const auto restart = before.job.restart;
            fill_blanks(before.job, run.job);
            before.job.restart = restart;
            JobInfo named = run.job;
            complete_identity(named, before.job);
            run.job.user = named.user;
        }
        runs.push_back(std::move(run));
        // The index files a job under one user.
        for (auto later = runs.rbegin(); later->continues_job; ++later) {
            std::next(later)->job.user = later->job.user;
        }
    }
}

}  // namespace

std::vector<Run> merge_records(const std::vector<Record>& records) {
    std::vector<const Record*> sorted;
    sorted.reserve(records.size());
    for (const Record& record : records) {
        if (is_about_a_job(record.kind) && record.kind != RecordKind::measure) {
            sorted.push_back(&record);
        }
    }
    sort_records(sorted, [](const Record* record) {
        return std::tuple(job_key(record), record->time, record->kind, std::string_view(record->node));
    });
    std::vector<Run> runs;
    for (auto first = sorted.begin(); first != sorted.end();) {
        const auto last =
            std::find_if(first, sorted.end(), [&](const Record* r) { return job_key(r) != job_key(*first); });
        merge_job({first, last}, runs);
        first = last;
    }
    attach_measures(records, runs);
    return runs;
}

}  // namespace gpu_report
