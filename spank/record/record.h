// One line of the ledger, as a value. docs/ledger.md describes the stored form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spank/base/time.h"
#include "spank/record/figures.h"

namespace gpu_report {

using JobId = uint32_t;

// MUNGE refuses hosts whose clocks differ by more, so a working cluster stays within it.
constexpr Seconds k_clock_tolerance = 300;

struct HeldGpu {
    int index = 0;
    std::string type;
    std::string uuid;
    std::string bus_id;
    // The fraction held: less than 1 for shards and MPS, absent if Slurm did not tell.
    std::optional<double> share = 1.0;

    bool operator==(const HeldGpu&) const = default;
};

// A time in which a GPU looked busy and did next to nothing, after which it has not worked again.
struct Stall {
    Time from = 0;
    Time to = 0;
    // During that time, and in the job's work before it. The activity is in percent.
    double watts = 0;
    double watts_before = 0;
    std::optional<double> activity = {};
    std::optional<double> activity_before = {};

    bool operator==(const Stall&) const = default;
};

// For each of k_curves, letters as in a UseTrace. Empty if the figure is not known.
using Curves = std::array<std::string, k_curves.size()>;

// What telemetry showed of one GPU while a job held it.
struct MeasuredGpu {
    int index = 0;
    Seconds measured = 0;
    FigureValues figures;      // of that time, in the ledger's units
    bool by_position = false;  // the first release guessed which card this was, so it counts for nothing
    // For how long it had been idle at the record's end, with no gap in the readings. It can reach back into
    // earlier records.
    Seconds idle_for = 0;
    Curves curves = {};
    std::optional<Stall> stall = {};  // it too can reach back

    bool operator==(const MeasuredGpu&) const = default;
};

// The mean utilisation of a job's GPUs on one node, in equal steps from its record's start.
struct UseTrace {
    static constexpr double k_percent_a_letter = 4;

    Seconds step = 0;
    std::string letters;   // from a for 0% to z for 100%; anything else is unknown
    Seconds gpu_step = 0;  // that of each GPU's own curves

    static std::optional<double> percent_of(char letter) {
        return letter >= 'a' && letter <= 'z' ? std::optional((letter - 'a') * k_percent_a_letter)
                                              : std::nullopt;
    }
    bool operator==(const UseTrace&) const = default;
};

// What a job's cgroup showed on one node.
struct HostUse {
    Time time = 0;
    double cpu_seconds = 0;  // since the job began
    // Without the page cache, which the kernel takes back before it kills.
    double memory_mib = 0;
    double peak_memory_mib = 0;
    std::optional<double> busy_cpus = {};  // since the reading before

    bool operator==(const HostUse&) const = default;
};

struct GpuAmount {
    std::string type;
    double count = 0;

    bool operator==(const GpuAmount&) const = default;
};

// A job's place in an array or a heterogeneous job.
struct Membership {
    JobId parent = 0;
    uint32_t position = 0;

    bool operator==(const Membership&) const = default;
};

// Who a job is. An empty string is unknown.
struct JobInfo {
    std::string cluster;
    JobId id = 0;
    std::optional<Membership> array;
    std::optional<Membership> het;
    // The raw id of this array task is unknown, and `id` is that of its array.
    bool id_is_of_array = false;
    std::optional<uint32_t> restart;
    std::string user;  // the uid's digits, if it had no name
    std::optional<uint32_t> uid;
    std::string group;
    std::string account;
    std::string partition;
    std::string qos;
    std::string name;

    bool operator==(const JobInfo&) const = default;
};

// How the batch script, or srun's command, ended.
struct ExitStatus {
    int code = 0;
    int signal = 0;

    // As wait() tells it. Nothing for Slurm's value for none.
    static std::optional<ExitStatus> of_wait_status(uint32_t status);
    bool operator==(const ExitStatus&) const = default;
};

// What Slurm measured of a run's steps. A peak is the sum of the peaks of one step's tasks.
struct StepUse {
    std::optional<double> cpu_seconds = {};
    std::optional<double> peak_memory_mib = {};
    std::optional<double> peak_gpu_utilisation = {};  // 100 for each busy GPU
    std::optional<double> peak_gpu_memory_mib = {};
    bool ran_out_of_memory = false;

    // Takes the higher of each figure.
    void include(const StepUse& other);
    // The same, but CPU time adds up.
    void add(const StepUse& other);
    bool operator==(const StepUse&) const = default;
};

// What Slurm said of one run of a job, as a whole and on Slurm's clock.
struct SlurmView {
    Time start = 0;
    std::optional<Time> resized;  // the sizes below hold from here on
    std::optional<Time> end;      // only once the run is over
    std::optional<Time> seen;     // when a run with no end was known to be running
    std::string state;
    std::string nodes;
    std::optional<int64_t> cpus;
    std::optional<int64_t> memory_mib;
    std::optional<int64_t> billing;  // Slurm's own weighing of all that it holds
    std::vector<GpuAmount> gpus;
    int64_t shards = 0;  // those that could not be turned into a fraction of a GPU
    std::optional<Seconds> time_limit;
    Seconds suspended = 0;
    // Of this run: a requeue sets both anew.
    std::optional<Time> submit;
    std::optional<Time> eligible;  // from when no hold, dependency or --begin kept it back
    // Only once the run is over:
    std::optional<ExitStatus> exit;
    std::optional<StepUse> steps;

    // Takes those that are set, and not after the start. Slurm has 0 for a time that it does not know.
    void set_queue_times(std::optional<Time> submitted, std::optional<Time> became_eligible);

    bool operator==(const SlurmView&) const = default;
};

enum class RecordKind {
    start,    // a job took GPUs on a node
    end,      // it gave them back
    run,      // Slurm's view of a run, for no node in particular
    measure,  // how busy a job kept its GPUs on a node, from `start` to `time`
    node,     // the GPUs that a node has
    account,  // an account's parent
    devices,  // the UUID of each index on a node
    qos,      // a QOS's UsageFactor
};

constexpr bool is_about_a_job(RecordKind kind) {
    return kind <= RecordKind::measure;
}

enum class RecordSource { plugin, controller, sacct, file, sidecar, queue, sampler };

// reporter/ledger/index/record_codec.cpp lists these fields too.
struct Record {
    std::string id;
    RecordKind kind = RecordKind::start;
    RecordSource source = RecordSource::plugin;
    Time time = 0;
    JobInfo job;
    std::optional<SlurmView> slurm;
    // The true end was missed, and the one given is the latest that it can have been.
    bool estimated = false;

    // Start and end records:
    std::string node;
    std::string job_nodes;
    std::optional<Time> start;  // an end's own start, if the node saw one
    std::vector<HeldGpu> gpus;
    bool complete = true;        // `gpus` is all that the job held on the node
    bool launch_failed = false;  // the controller said so at the end

    // A run record that cancels its twin, because the task is now known by its raw id.
    bool retracted = false;
    std::vector<MeasuredGpu> measured;  // measure records
    UseTrace trace;                     // likewise
    std::optional<HostUse> host;        // likewise
    std::vector<GpuAmount> installed;   // node records
    std::string parent_account;         // account records
    double usage_factor = 1;            // QOS records

    bool operator==(const Record&) const = default;
};

// The time that a record about a job tells of, in which it is known to have run.
Time earliest_time_in(const Record& record);
Time latest_time_in(const Record& record);

// Copies to `job` what only `other` knows.
void fill_blanks(JobInfo& job, const JobInfo& other);

}  // namespace gpu_report
