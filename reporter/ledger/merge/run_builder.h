// The steps of a merge: records become phases and node intervals, a builder gathers those of one run, and
// the run is built from it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "reporter/model/run.h"

namespace gpu_report::merge {

// A stretch of a run between resizes, as Slurm tells it.
struct Phase {
    SlurmView view;
    JobInfo job;  // until its builder takes it
    RecordSource source = RecordSource::plugin;
    Time as_of = 0;
    bool only_in_files = false;

    Time begin() const { return view.resized.value_or(view.start); }
    bool has_true_end() const { return view.end.has_value(); }
    // Until when the run is known to have gone on.
    Time reach() const { return view.end.value_or(view.seen.value_or(begin())); }
    // A file from `sacct --truncate` has the bounds of its window in the place of a run's own.
    bool may_be_cut() const { return source == RecordSource::file; }
    // Windows end on a whole minute or just before one.
    bool ends_like_a_window() const { return may_be_cut() && (reach() + 1) % k_minute <= 1; }
};

// A job's time on one node, as that node tells it.
struct NodeInterval {
    JobInfo job;
    std::string node;
    std::string job_nodes;
    std::optional<Time> start;
    std::optional<Time> end;
    std::optional<Time> estimated_end;
    std::string job_nodes_at_end;
    std::optional<Time> slurm_start;
    std::vector<HeldGpu> gpus;
    bool complete = false;
    bool launch_failed = false;
    bool from_plugin = true;
};

// All that is known of one run.
struct RunBuilder {
    JobInfo job;
    std::vector<Phase> phases;
    std::map<std::string, NodeInterval, std::less<>> intervals;

    std::optional<Time> start() const;
    // The end that Slurm or an epilog gave the run as a whole.
    std::optional<Time> true_end() const;
    // Whether the node left while the others ran on.
    bool was_released(const NodeInterval& interval) const;
};

using Records = std::span<const Record* const>;

// One builder for each run that Slurm has described.
std::vector<RunBuilder> builders_from_slurm(Records records);

// Puts each node's records into the builder of their run, or into a new one.
void add_node_intervals(Records records, std::vector<RunBuilder>& builders);

// Times by which a run that had begun must have been over.
struct Bounds {
    std::optional<Time> next_start;  // of the next run with the same id
    std::vector<Time> found_gone;    // by sync
};

// It takes the builder's job.
Run build_run(RunBuilder& builder, const Bounds& bounds);

// Shares out a phase's GPUs and CPUs among its nodes. `frame` gives the interval.
void add_holdings(const RunBuilder& builder, const Phase& phase, const Holding& frame,
                  std::vector<Holding>& holdings);

}  // namespace gpu_report::merge
