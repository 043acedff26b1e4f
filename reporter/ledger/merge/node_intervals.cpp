#include <algorithm>
#include <cstdlib>
#include <limits>

#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/merge/run_builder.h"
#include "spank/record/hostlist.h"

namespace gpu_report::merge {
namespace {

constexpr Time k_never = std::numeric_limits<Time>::max() / 2;

NodeInterval interval_of(const Record& record) {
    NodeInterval interval;
    interval.job = record.job;
    interval.node = record.node;
    interval.gpus = record.gpus;
    interval.complete = record.complete;
    interval.from_plugin = record.source == RecordSource::plugin;
    if (record.slurm) {
        interval.slurm_start = record.slurm->start;
    }
    if (record.kind == RecordKind::start) {
        interval.start = record.time;
        interval.job_nodes = record.job_nodes;
    } else if (record.estimated) {
        interval.start = record.start;
        interval.estimated_end = record.time;
    } else {
        interval.start = record.start;
        interval.end = record.time;
        interval.launch_failed = record.launch_failed;
        interval.job_nodes_at_end = record.job_nodes;
    }
    return interval;
}

std::optional<Time> earliest(std::optional<Time> a, std::optional<Time> b) {
    return a && b ? std::min(a, b) : a ? a : b;
}

void combine(NodeInterval& kept, NodeInterval other) {
    const auto quality = [](const NodeInterval& s) {
        return std::tuple(s.complete, s.from_plugin, s.gpus.size());
    };
    if (quality(other) > quality(kept)) {
        std::swap(kept, other);
    }
    for (HeldGpu& gpu : kept.gpus) {
        const auto same = std::ranges::find(other.gpus, gpu.index, &HeldGpu::index);
        if (same != other.gpus.end() && gpu.uuid.empty()) {
            gpu.uuid = same->uuid;
            gpu.bus_id = same->bus_id;
        }
    }
    // sync's record is on Slurm's clock, so its start cannot be compared with the node's own times.
    if (kept.from_plugin != other.from_plugin) {
        const auto [own, repaired] = kept.from_plugin ? std::tie(kept, other) : std::tie(other, kept);
        repaired.start = own.start ? own.start : repaired.start;
        kept.from_plugin = true;
    }
    kept.launch_failed = kept.launch_failed || other.launch_failed;
    // A sign of life refutes an estimated end.
    const auto unless_refuted = [](const NodeInterval& interval, const NodeInterval& by) {
        return by.start > interval.start && by.start >= interval.estimated_end ? std::nullopt
                                                                               : interval.estimated_end;
    };
    kept.estimated_end = earliest(unless_refuted(kept, other), unless_refuted(other, kept));
    if (other.end && earliest(kept.end, other.end) == other.end) {
        kept.end = other.end;
        kept.job_nodes_at_end = std::move(other.job_nodes_at_end);
    }
    kept.start = earliest(kept.start, other.start);
    kept.slurm_start = earliest(kept.slurm_start, other.slurm_start);
    if (kept.job_nodes.empty()) {
        kept.job_nodes = std::move(other.job_nodes);
    }
    complete_identity(kept.job, other.job);
}

std::vector<NodeInterval> intervals_of(Records records) {
    std::vector<NodeInterval> intervals;
    std::map<std::tuple<std::string_view, bool, Time, std::optional<uint32_t>>, size_t> by_start;
    for (const Record* record : records) {
        if (record->kind == RecordKind::run) {
            continue;
        }
        NodeInterval interval = interval_of(*record);
        const auto known = by_start.try_emplace({record->node, interval.start.has_value(),
                                                 interval.start.value_or(record->time), interval.job.restart},
                                                intervals.size());
        if (known.second) {
            intervals.push_back(std::move(interval));
        } else {
            combine(intervals[known.first->second], std::move(interval));
        }
    }
    return intervals;
}

// Under two names, only the times can tell a renamed user from an id that was used again.
bool is_same_owner(const RunBuilder& builder, const NodeInterval& interval) {
    if (const Owners owners = compare_owners(builder.job, interval.job); owners != Owners::unproven) {
        return owners == Owners::same;
    }
    const auto end = builder.true_end();
    if (!interval.start) {
        return end && interval.end && std::abs(*interval.end - *end) <= k_clock_tolerance;
    }
    const Time start = builder.start().value_or(end.value_or(0));
    return *interval.start <= end.value_or(start + k_clock_tolerance) + k_minute &&
           interval.end.value_or(*interval.start + k_clock_tolerance) >= start - k_minute;
}

bool could_hold(const RunBuilder& builder, const NodeInterval& interval) {
    if (!is_same_owner(builder, interval) || (interval.start && interval.job.restart && builder.job.restart &&
                                              interval.job.restart != builder.job.restart)) {
        return false;
    }
    // A second prolog is another run if it follows an epilog, or comes long after one that was lost.
    const auto there = builder.intervals.find(interval.node);
    if (there != builder.intervals.end()) {
        const NodeInterval& other = there->second;

        if (!interval.start || !other.start || interval.from_plugin != other.from_plugin) {
            return true;
        }
        const bool apart =
            (other.end && other.end <= interval.start) || (interval.end && interval.end <= other.start);
        const bool is_much_later = other.from_plugin && *interval.start > *other.start + k_clock_tolerance;
        return !apart && (!is_much_later || builder.true_end());
    }
    // A prolog may be told only the nodes of a step, but an epilog is told the job's.
    if (builder.phases.empty() && !interval.job_nodes_at_end.empty() &&
        interval.job_nodes_at_end == builder.intervals.begin()->second.job_nodes_at_end) {
        return true;
    }
    const std::string& nodes = !builder.phases.empty() ? builder.phases.front().view.nodes
                                                       : builder.intervals.begin()->second.job_nodes;
    return nodes.empty() || nodes == interval.job_nodes || builder.phases.size() > 1 ||
           (!builder.phases.empty() && builder.phases.front().view.resized) ||
           std::ranges::count(hosts_in(nodes), interval.node) > 0;
}

// How badly an interval's times match a run. Nothing if they cannot be the same run.
std::optional<Seconds> mismatch(const RunBuilder& builder, const NodeInterval& interval) {
    const auto is_named = [&](const Phase& phase) { return phase.view.start == interval.slurm_start; };
    if (std::ranges::any_of(builder.phases, is_named) &&
        compare_owners(builder.job, interval.job) != Owners::different) {
        return -1;
    }
    if (!could_hold(builder, interval)) {
        return std::nullopt;
    }
    const Time end = builder.true_end().value_or(k_never);
    const Time start = builder.start().value_or(end);
    if (interval.start) {
        // Slurm's record may begin in the middle of the interval: at a resize, or where a file's window does.
        const bool may_be_cut =
            !builder.phases.empty() && builder.phases.front().may_be_cut() && start % k_minute == 0;
        const bool spans_start =
            *interval.start < start && interval.end > start + (may_be_cut ? 0 : k_clock_tolerance);
        const Seconds distance = std::max({start - *interval.start, *interval.start - end, Seconds{0}});
        if (distance > k_clock_tolerance && !spans_start) {
            return std::nullopt;
        }
        // Of two open runs, the earlier has lost its end.
        return std::min(distance, k_clock_tolerance) * k_max_time + std::abs(*interval.start - start);
    }
    // An epilog alone. It can be hours late, from a node that was down.
    const Time time = interval.end.value_or(interval.estimated_end.value_or(0));
    if (std::abs(time - end) <= k_clock_tolerance && !builder.intervals.contains(interval.node)) {
        return std::abs(time - end);
    }
    if (time < start - k_clock_tolerance) {
        return std::nullopt;
    }
    return k_clock_tolerance + (time >= start ? time - start : k_max_time + start - time);
}

std::pair<Seconds, RunBuilder*> best_builder(std::vector<RunBuilder>& builders,
                                             const NodeInterval& interval) {
    std::pair<Seconds, RunBuilder*> best(k_never, nullptr);
    for (RunBuilder& builder : builders) {
        if (const auto score = mismatch(builder, interval); score && *score <= best.first) {
            best = {*score, &builder};
        }
    }
    return best;
}

}  // namespace

void add_node_intervals(Records records, std::vector<RunBuilder>& builders) {
    std::vector<NodeInterval> intervals = intervals_of(records);

    // Clear cases go first, because what they add to a run decides the doubtful ones. Lone epilogs go last.
    std::vector<std::tuple<bool, Seconds, Time, size_t>> order;
    for (size_t i = 0; i < intervals.size(); ++i) {
        const NodeInterval& interval = intervals[i];
        order.emplace_back(!interval.start, best_builder(builders, interval).first,
                           interval.start.value_or(interval.end.value_or(0)), i);
    }
    std::ranges::sort(order);

    for (const auto& place : order) {
        NodeInterval& interval = intervals[std::get<size_t>(place)];
        RunBuilder* builder = best_builder(builders, interval).second;
        if (builder == nullptr) {
            builder = &builders.emplace_back(RunBuilder{interval.job, {}, {}});
        }
        complete_identity(builder->job, interval.job);
        if (const auto there = builder->intervals.find(interval.node); there != builder->intervals.end()) {
            combine(there->second, std::move(interval));
        } else {
            std::string node = interval.node;
            builder->intervals.emplace(std::move(node), std::move(interval));
        }
    }
}

}  // namespace gpu_report::merge
