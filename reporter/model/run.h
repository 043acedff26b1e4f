#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "reporter/util/time_text.h"
#include "spank/record/record.h"

namespace gpu_report {

// The user of a job for which Slurm tells neither a name nor a uid. No account can have this name.
constexpr std::string_view k_unknown_user = "(unknown)";

// What a run's `end` means.
enum class Ending {
    recorded,
    estimated,  // the true end was missed, and this is the latest that it can have been
    snapshot,   // a saved sacct file shows the run going on until then, and nothing more is known
    at_limit,   // the run is open, and its time limit ends it by then
    unlimited,  // the run is open with no limit, and was last seen then
};

constexpr bool is_open(Ending ending) {
    return ending == Ending::at_limit || ending == Ending::unlimited;
}

// Slurm gives a job with no time limit one of a year.
constexpr Seconds k_no_real_limit = 365 * k_day;

constexpr Seconds k_default_max_open_run = 14 * k_day;

// How far an open run counts.
struct OpenRunLimits {
    Time now = 0;
    Seconds max_open_run = k_default_max_open_run;

    // Where counting would stop if no end ever came.
    Time cap(Ending ending, Time end) const { return ending == Ending::unlimited ? end + max_open_run : end; }
    // It should have ended, and nothing says that it did. Slurm lets a job overrun its limit for a moment.
    bool has_lost_end(Ending ending, Time end) const {
        return is_open(ending) && cap(ending, end) < now - k_clock_tolerance;
    }
    Time end_of(Ending ending, Time start, Time end) const {
        return is_open(ending) ? std::max(start, std::min(cap(ending, end), now)) : end;
    }
};

// How busy one GPU was during part of a holding. Within that part, the figures are taken to be even.
struct Measure {
    int index = 0;
    Time start = 0;
    Time end = 0;
    double gpus = 0;       // the job's share of the GPU, times the part of the time that was measured
    FigureValues figures;  // a total is given for each second
    std::optional<Time> idle_since = {};  // if it was idle at `end`, as far back as the readings have no gap
    std::optional<Stall> stall = {};
    // The curves are those of the whole record, which can begin earlier and end later.
    Curves curves = {};
    Time curves_start = 0;
    Seconds step = 0;

    double gpu_seconds() const { return gpus * static_cast<double>(end - start); }
    // On a shared card, work of which nothing tells whose it was may be this job's.
    double busy_gpu_seconds() const {
        return gpu_seconds() * (1 - figures[k_idle_time].value_or(figures[k_card_time] ? 0 : 1));
    }
    bool operator==(const Measure&) const = default;
};

// How busy a run's GPUs on one node were, on the mean.
struct UseStep {
    Time start = 0;
    Time end = 0;
    double gpus = 0;
    double utilisation = 0;

    bool operator==(const UseStep&) const = default;
};

// What a run held of one GPU type on one node, during an interval in which that did not change.
struct Holding {
    std::string node;  // empty if unknown
    std::string type;
    Time start = 0;
    Time end = 0;
    Ending ending = Ending::recorded;
    double gpus = 0;
    // The run's CPUs, memory and billing are shared out among its holdings in proportion to their GPUs.
    std::optional<double> cpus;
    Seconds suspended = 0;
    std::vector<HeldGpu> devices;
    bool exact = false;         // `devices` is all of them
    bool amount_known = true;   // else `gpus` or the interval is a lower bound
    bool evenly_split = false;  // Slurm gave only a total for several nodes
    std::vector<Measure> measures = {};
    std::vector<UseStep> use = {};
    std::optional<double> memory_mib = {};
    std::optional<HostUse> host = {};  // of the whole run on this node, as last read
    std::optional<double> billing = {};

    bool operator==(const Holding&) const = default;
};

// One time that a job ran. A requeued job has several runs; a resized job has one.
struct Run {
    JobInfo job;
    std::optional<Time> start;
    Time end = 0;
    Ending ending = Ending::recorded;
    std::string state;
    bool continues_job = false;  // of the run before it
    bool used_gpus = false;
    std::vector<Holding> holdings;
    std::optional<Time> submit;
    std::optional<Time> eligible;
    std::optional<Seconds> time_limit;
    bool launch_failed = false;
    bool state_is_inferred = false;  // it ran again, and nothing tells what ended it
    std::optional<ExitStatus> exit = {};
    std::optional<StepUse> steps = {};

    // From when it became eligible, or was submitted if only that is known.
    std::optional<Seconds> wait() const {
        const std::optional<Time> since = eligible ? eligible : submit;
        return since && start ? std::optional(*start - *since) : std::nullopt;
    }

    bool operator==(const Run&) const = default;
};

// Of two accounts of one end. Before Slurm 25.11, sacct prints 137 as 9.
inline std::optional<ExitStatus> truer_of(std::optional<ExitStatus> kept, std::optional<ExitStatus> other) {
    return !kept || (other && other->code == kept->code + 128) ? other : kept;
}

// As squeue prints it: 1234, 1234_7 or 1234+1.
std::string display_id(const JobInfo& job);
std::optional<JobInfo> parse_job_id(std::string_view text);
// The same, into a job that has no id yet. False if the text is none.
bool read_job_id(std::string_view text, JobInfo& job);
// How many there are in "1-9:2,20%4".
std::optional<int64_t> count_array_tasks(std::string_view text);

// The CPU-seconds in part of an interval. Slurm keeps only the total of suspended time, so that is spread
// evenly.
inline double cpu_seconds(double cpus, Seconds part, Seconds whole, Seconds suspended) {
    if (suspended == 0 || whole == 0) {
        return cpus * static_cast<double>(part);
    }
    return cpus * static_cast<double>(std::max<Seconds>(whole - suspended, 0) * part) /
           static_cast<double>(whole);
}

}  // namespace gpu_report
