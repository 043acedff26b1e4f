#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "reporter/model/merge/draft.h"

namespace gpu_report::merge {
namespace {

Phase phase_of(const Record& record) {
    const SlurmView& view = *record.slurm;
    return {view, record.job, record.source, view.seen.value_or(record.time),
            record.source == RecordSource::file};
}

// Of two accounts of one phase, a true end beats none, the database beats the controller, and new beats old.
auto rank(const Phase& phase) {
    const int source = phase.source == RecordSource::sacct ? 2 : phase.source == RecordSource::file ? 1 : 0;
    return std::tuple(phase.has_true_end(), phase.has_true_end() ? source : 0, phase.as_of, phase.view.end);
}

double total_of(const std::vector<GpuAmount>& amounts) {
    return std::accumulate(amounts.begin(), amounts.end(), 0.0,
                           [](double sum, const GpuAmount& amount) { return sum + amount.count; });
}

// sacct knows GPUs and their types only as far as AccountingStorageTRES lists them.
bool tells_more_of_gpus(const SlurmView& view, const SlurmView& other) {
    if (view.gpus.empty()) {
        return !other.gpus.empty() || view.shards == 0;
    }
    const auto untyped = [](const SlurmView& v) {
        return std::ranges::count(v.gpus, "", &GpuAmount::type) > 0;
    };
    return untyped(view) && !untyped(other) && total_of(view.gpus) == total_of(other.gpus);
}

void combine(Phase& kept, Phase other) {
    if (rank(other) >= rank(kept)) {
        std::swap(kept, other);
    }
    SlurmView& view = kept.view;
    if (other.view.resized && !view.resized && other.begin() == view.start) {
        view.resized = std::exchange(view.start, other.view.start);
    }
    if (tells_more_of_gpus(view, other.view)) {
        view.gpus = std::move(other.view.gpus);
        view.shards = other.view.shards;
    }
    view.cpus = view.cpus ? view.cpus : other.view.cpus;
    view.seen = std::max(view.seen, other.view.seen);
    if (view.nodes.empty()) {
        view.nodes = std::move(other.view.nodes);
    }
    if (view.state.empty() && other.has_true_end() == kept.has_true_end()) {
        view.state = std::move(other.view.state);
    }
    if (kept.source == RecordSource::file && !view.time_limit) {
        view.time_limit = other.view.time_limit;
    }
    kept.only_in_files = kept.only_in_files && other.only_in_files;
    // If a job's end reaches slurmdbd before its start, the row says "root" for a while.
    if (kept.job.user == "root" && other.job.user != "root") {
        std::swap(kept.job, other.job);
    }
    fill_blanks(kept.job, other.job);
}

// A job can be resized in the second in which it starts.
bool is_superseded_at_once(const Phase& phase) {
    return phase.view.end == phase.begin() && phase.view.state == "RESIZING";
}

// In Slurm 24.11, each of sacct's rows for a resized job has the job's first start. A row truly begins where
// the RESIZING row before it ends.
void begin_rows_at_their_resize(std::vector<Phase>& told) {
    std::vector<std::pair<Time, Time>> resizes;
    for (const Phase& phase : told) {
        if (phase.view.state == "RESIZING" && phase.view.end > phase.view.start) {
            resizes.emplace_back(phase.view.start, phase.view.end.value());
        }
    }
    for (Phase& phase : told) {
        SlurmView& view = phase.view;
        const bool is_row = phase.source == RecordSource::sacct || phase.source == RecordSource::file;
        const Time end = view.end.value_or(view.seen.value_or(k_max_time));
        for (const auto& [start, resized] : resizes) {
            if (is_row && start == view.start &&
                (resized < end || (resized == end && view.state != "RESIZING"))) {
                view.resized = std::max(view.resized.value_or(resized), resized);
            }
        }
    }
}

// One id cannot run twice at once, so phases that overlap are the same phase.
bool is_same_phase(const Phase& earlier, const Phase& later) {
    if (earlier.begin() == later.begin()) {
        return is_superseded_at_once(earlier) == is_superseded_at_once(later);
    }
    const auto alive_until = earlier.has_true_end() ? earlier.view.end : earlier.view.seen;
    return !later.view.resized && earlier.view.state != "RESIZING" && alive_until > later.begin() + 1;
}

bool continues(const Draft& draft, const Phase& phase) {
    const Phase& last = draft.phases.back();
    return (phase.view.resized && phase.view.start == draft.start()) ||
           (last.view.state == "RESIZING" && last.view.end &&
            phase.begin() - *last.view.end <= k_clock_tolerance);
}

}  // namespace

std::vector<Draft> drafts_from_slurm(Records records) {
    std::vector<Phase> told;
    for (const Record* record : records) {
        if (record->slurm && !(record->kind == RecordKind::run && record->estimated)) {
            told.push_back(phase_of(*record));
        }
    }
    begin_rows_at_their_resize(told);
    std::ranges::stable_sort(told, {},
                             [](const Phase& p) { return std::pair(p.begin(), !is_superseded_at_once(p)); });

    std::vector<Phase> phases;
    for (Phase& phase : told) {
        if (!phases.empty() && is_same_phase(phases.back(), phase)) {
            combine(phases.back(), std::move(phase));
        } else {
            phases.push_back(std::move(phase));
        }
    }

    std::vector<Draft> drafts;
    for (Phase& phase : phases) {
        JobInfo job = phase.job;
        if (drafts.empty() || !continues(drafts.back(), phase)) {
            drafts.emplace_back();
        }
        fill_blanks(job, drafts.back().job);
        drafts.back().job = std::move(job);
        drafts.back().phases.push_back(std::move(phase));
    }
    return drafts;
}

}  // namespace gpu_report::merge
