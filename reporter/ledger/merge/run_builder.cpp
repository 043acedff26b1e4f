#include "reporter/ledger/merge/run_builder.h"

#include <algorithm>

namespace gpu_report::merge {
namespace {

struct End {
    Time time = 0;
    Ending ending = Ending::recorded;
};

Time last_seen(const RunBuilder& builder, Time start) {
    Time seen = start;
    for (const Phase& phase : builder.phases) {
        seen = std::max({seen, phase.begin(), phase.view.seen.value_or(0)});
    }
    return seen;
}

// The earliest of the times by which the run must have been over. A reboot or a reused id can come years
// later, so with no time limit to cap them, those count only if they are near.
std::optional<Time> estimated_end(const RunBuilder& builder, const Bounds& bounds, Time seen,
                                  const End& open) {
    std::optional<Time> earliest;
    const auto consider = [&](std::optional<Time> time, bool is_capped) {
        if (time >= seen && (is_capped || *time <= seen + k_default_max_open_run) &&
            (!earliest || time < earliest)) {
            earliest = time;
        }
    };
    for (const Time time : bounds.found_gone) {
        consider(time, true);
    }
    consider(bounds.next_start, open.ending == Ending::at_limit);
    for (const auto& [node, interval] : builder.intervals) {
        consider(interval.estimated_end, open.ending == Ending::at_limit);
    }
    return earliest && open.ending == Ending::at_limit ? std::min(*earliest, open.time) : earliest;
}

End open_end(const RunBuilder& builder, Time start, Time seen) {
    if (builder.phases.empty()) {
        return {seen, Ending::unlimited};
    }
    const Phase& last = builder.phases.back();
    if (last.only_in_files && builder.intervals.empty()) {
        return {seen, Ending::snapshot};
    }
    const Seconds limit = last.view.time_limit.value_or(k_no_real_limit);
    if (const Time end = start + limit + last.view.suspended; limit < k_no_real_limit && end >= seen) {
        return {end, Ending::at_limit};
    }
    // In whole days, so that seeing the job again adds to the ledger only once a day.
    return {start + (seen - start) / k_day * k_day, Ending::unlimited};
}

End end_of(const RunBuilder& builder, Time start, const Bounds& bounds) {
    const Time seen = last_seen(builder, start);
    const End open = open_end(builder, start, seen);
    const auto true_end = builder.true_end();
    const auto estimate = estimated_end(builder, bounds, seen, open);
    const bool from_slurm = !builder.phases.empty() && builder.phases.back().has_true_end();
    // An epilog that comes long after the run must have ended is from a node that was down.
    if (true_end && (from_slurm || !estimate || *true_end <= *estimate + k_clock_tolerance)) {
        return {std::max(*true_end, start), Ending::recorded};
    }
    return estimate && open.ending != Ending::snapshot ? End{*estimate, Ending::estimated} : open;
}

std::string state_of(const RunBuilder& builder, Ending ending) {
    if (is_open(ending) || ending == Ending::snapshot) {
        return "RUNNING";
    }
    return !builder.phases.empty() && builder.phases.back().has_true_end() ? builder.phases.back().view.state
                                                                           : "";
}

}  // namespace

std::optional<Time> RunBuilder::start() const {
    std::optional<Time> first;
    for (const auto& [node, interval] : intervals) {
        if (interval.start && (!first || interval.start < first)) {
            first = interval.start;
        }
    }
    if (phases.empty()) {
        return first;
    }
    const Time told = phases.front().view.start;
    return first && *first < told - k_clock_tolerance && phases.front().source != RecordSource::plugin &&
                   std::ranges::none_of(intervals,
                                        [&](const auto& s) { return s.second.slurm_start == told; })
               ? first
               : told;
}

// The epilog of a released node is told a node list of that node alone.
bool RunBuilder::was_released(const NodeInterval& interval) const {
    if (!interval.end || interval.job_nodes_at_end != interval.node) {
        return false;
    }
    if (!phases.empty() && phases.back().view.resized) {
        return phases.back().view.nodes != interval.node;
    }
    return intervals.size() > 1 || (!interval.job_nodes.empty() && interval.job_nodes != interval.node);
}

std::optional<Time> RunBuilder::true_end() const {
    const bool slurm_has_it =
        !phases.empty() && phases.back().has_true_end() && phases.back().view.state != "RESIZING";
    if (slurm_has_it && !phases.back().may_be_cut()) {
        return phases.back().view.end;
    }
    std::optional<Time> of_the_job;
    std::optional<Time> of_the_last_node;
    bool all_have_ended = true;
    for (const auto& [node, interval] : intervals) {
        all_have_ended = all_have_ended && interval.end;
        of_the_last_node = std::max(of_the_last_node, interval.end);
        if (interval.end && !was_released(interval) && (!of_the_job || interval.end < of_the_job)) {
            of_the_job = interval.end;
        }
    }
    if (slurm_has_it) {
        // A node that failed runs its epilog late.
        const Phase& row = phases.back();
        const bool was_cut = row.ends_like_a_window() && row.view.state != "NODE_FAIL" &&
                             of_the_job > row.reach() + k_clock_tolerance;
        return was_cut ? of_the_job : row.view.end;
    }
    if (intervals.empty() && !phases.empty() && phases.back().has_true_end()) {
        return phases.back().view.end;
    }
    return of_the_job ? of_the_job : all_have_ended ? of_the_last_node : std::nullopt;
}

Run build_run(RunBuilder& builder, const Bounds& bounds) {
    Run run;
    run.job = std::move(builder.job);
    run.start = builder.start();
    const Time start = run.start.value_or(builder.true_end().value_or(0));
    const End end = end_of(builder, start, bounds);
    run.end = end.time;
    run.ending = end.ending;
    run.state = state_of(builder, end.ending);
    run.launch_failed =
        run.state == "BOOT_FAIL" ||
        std::ranges::any_of(builder.intervals, [](const auto& entry) { return entry.second.launch_failed; });
    if (!builder.phases.empty()) {
        const SlurmView& first = builder.phases.front().view;
        run.submit = first.submit <= start ? first.submit : std::nullopt;
        run.eligible = first.eligible <= start ? first.eligible : std::nullopt;
        run.time_limit = builder.phases.back().view.time_limit;
        run.exit = run.ending == Ending::recorded ? builder.phases.back().view.exit : std::nullopt;
    }
    for (const Phase& phase : builder.phases) {
        if (phase.view.steps) {
            (run.steps ? *run.steps : run.steps.emplace()).add(*phase.view.steps);
        }
    }
    if (run.steps && !std::ranges::all_of(builder.phases, [](const Phase& phase) {
            return phase.view.steps && phase.view.steps->cpu_seconds;
        })) {
        run.steps->cpu_seconds.reset();
    }

    Holding frame;
    frame.amount_known = run.start.has_value();
    const auto add = [&](const Phase& phase, Time from, std::optional<Time> until) {
        frame.start = from;
        frame.end = until ? std::min(*until, is_open(end.ending) ? *until : end.time) : end.time;
        frame.end = std::max(frame.end, from);
        frame.ending = until ? Ending::recorded : end.ending;
        add_holdings(builder, phase, frame, run.holdings);
    };
    // Where Slurm has told nothing, or only what followed a resize, the nodes' records stand alone.
    if (builder.phases.empty()) {
        add(Phase{}, start, std::nullopt);
    } else if (start < builder.phases.front().begin()) {
        add(Phase{}, start, builder.phases.front().begin());
    }
    for (size_t i = 0; i < builder.phases.size(); ++i) {
        const bool is_last = i + 1 == builder.phases.size();
        add(builder.phases[i], builder.phases[i].begin(),
            is_last ? std::nullopt : std::optional(builder.phases[i + 1].begin()));
    }
    run.used_gpus = !builder.intervals.empty() || std::ranges::any_of(builder.phases, [](const Phase& phase) {
        return !phase.view.gpus.empty() || phase.view.shards > 0;
    });
    return run;
}

}  // namespace gpu_report::merge
