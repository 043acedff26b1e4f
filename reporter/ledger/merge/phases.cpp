#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/merge/run_builder.h"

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

// Whether the other account shows that a file's row was cut short at its end.
bool is_outlasted(const Phase& row, const Phase& other) {
    const Seconds slack = other.has_true_end() || other.may_be_cut() ? 0 : k_clock_tolerance;
    // A job that slurmdbd had lost track of seems to run on, until its row is mended.
    const bool is_doubtful =
        row.has_true_end() && !other.has_true_end() ? row.ends_like_a_window() : row.may_be_cut();
    return is_doubtful && other.reach() > row.reach() + slack &&
           (row.view.state != "RESIZING" || other.view.state == "RESIZING");
}

std::optional<Time> earlier_of(std::optional<Time> a, std::optional<Time> b) {
    return a && b ? std::min(a, b) : std::max(a, b);
}

void combine(Phase& kept, Phase& other) {
    if (rank(other) >= rank(kept)) {
        std::swap(kept, other);
    }
    if (is_outlasted(kept, other)) {
        std::swap(kept, other);
    }
    SlurmView& view = kept.view;
    if (other.view.resized && !view.resized && other.begin() == view.start) {
        view.resized = std::exchange(view.start, other.view.start);
    } else if (kept.may_be_cut() && other.view.start < view.start) {
        view.suspended = other.reach() <= kept.begin() ? view.suspended + other.view.suspended
                                                       : std::max(view.suspended, other.view.suspended);
        view.start = other.view.start;
        view.resized = view.resized ? view.resized : other.view.resized;
    }
    if (tells_more_of_gpus(view, other.view)) {
        view.gpus = std::move(other.view.gpus);
        view.shards = other.view.shards;
    }
    view.cpus = view.cpus ? view.cpus : other.view.cpus;
    view.memory_mib = view.memory_mib ? view.memory_mib : other.view.memory_mib;
    view.billing = view.billing ? view.billing : other.view.billing;
    view.exit = truer_of(view.exit, other.view.exit);
    if (other.view.steps) {
        (view.steps ? *view.steps : view.steps.emplace()).include(*other.view.steps);
    }
    view.seen = std::max(view.seen, other.view.seen);
    // sacct gives the row that follows a resize the time of that as its submit time.
    view.submit = earlier_of(view.submit, other.view.submit);
    view.eligible = earlier_of(view.eligible, other.view.eligible);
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
    complete_identity(kept.job, other.job);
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

// Whether a file's row takes up a run where an earlier window of `sacct --truncate` left it.
bool is_next_piece(const Phase& earlier, const Phase& later) {
    const SlurmView& view = earlier.view;
    const auto agree = [](const auto& a, const auto& b) { return a.empty() || b.empty() || a == b; };
    if (!later.may_be_cut() || later.view.resized || view.state == "RESIZING" ||
        !agree(view.nodes, later.view.nodes) || compare_owners(earlier.job, later.job) == Owners::different ||
        (earlier.job.restart && later.job.restart && earlier.job.restart != later.job.restart)) {
        return false;
    }
    const Seconds gap = later.begin() - earlier.reach();
    if (!earlier.has_true_end()) {
        // The run would otherwise count up to the row, as another job.
        const bool is_taken_to_go_on =
            !earlier.only_in_files && later.begin() % k_minute == 0 &&
            later.begin() <= view.start + view.time_limit.value_or(k_default_max_open_run);
        return gap <= k_minute || is_taken_to_go_on;
    }
    // A window can end at 23:59:59 or at 23:59. Each piece has the state in which the run ended.
    const bool may_run_again = view.state.empty() || view.state == "REQUEUED" || view.state == "PREEMPTED" ||
                               view.state == "NODE_FAIL";
    return gap <= (may_run_again ? 1 : k_minute) && agree(view.state, later.view.state) &&
           (later.reach() <= earlier.reach() ||
            (earlier.may_be_cut() && total_of(view.gpus) == total_of(later.view.gpus)));
}

// One id cannot run twice at once, so phases that overlap are the same phase.
bool is_same_phase(const Phase& earlier, const Phase& later) {
    if (earlier.begin() == later.begin()) {
        return is_superseded_at_once(earlier) == is_superseded_at_once(later);
    }
    const bool overlaps =
        earlier.reach() > later.begin() + 1 &&
        (earlier.view.state != "RESIZING" || (later.view.state == "RESIZING" && later.may_be_cut()));
    return (!later.view.resized && overlaps) || is_next_piece(earlier, later);
}

bool continues(const RunBuilder& builder, const Phase& phase) {
    const Phase& last = builder.phases.back();
    return (phase.view.resized && phase.view.start == builder.start()) ||
           (last.view.state == "RESIZING" && last.view.end &&
            phase.begin() - *last.view.end <= k_clock_tolerance);
}

}  // namespace

std::vector<RunBuilder> builders_from_slurm(Records records) {
    std::vector<Phase> told;
    told.reserve(records.size());
    for (const Record* record : records) {
        if (record->slurm && !(record->kind == RecordKind::run && record->estimated)) {
            told.push_back(phase_of(*record));
        }
    }
    begin_rows_at_their_resize(told);
    const auto order_of = [](const Phase& p) { return std::pair(p.begin(), !is_superseded_at_once(p)); };
    // Sorting moves them even if they are in order, as they nearly always are.
    if (!std::ranges::is_sorted(told, {}, order_of)) {
        std::ranges::stable_sort(told, {}, order_of);
    }
    size_t kept = 0;
    for (Phase& phase : told) {
        if (kept > 0 && is_same_phase(told[kept - 1], phase)) {
            combine(told[kept - 1], phase);
        } else if (Phase& place = told[kept++]; &place != &phase) {
            place = std::move(phase);
        }
    }
    std::vector<RunBuilder> builders;
    for (Phase& phase : std::span(told).first(kept)) {
        if (builders.empty() || !continues(builders.back(), phase)) {
            builders.emplace_back();
        }
        RunBuilder& builder = builders.back();
        if (!builder.phases.empty()) {
            complete_identity(phase.job, builder.job);
        }
        builder.job = std::move(phase.job);
        builder.phases.push_back(std::move(phase));
    }
    return builders;
}

}  // namespace gpu_report::merge
