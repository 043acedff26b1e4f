// A cluster as it is now.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/gres_list.h"
#include "reporter/model/health.h"
#include "reporter/model/limits.h"
#include "reporter/model/node_state.h"
#include "reporter/model/private_data.h"
#include "reporter/model/queue_history.h"
#include "reporter/util/time_text.h"
#include "spank/base/text.h"
#include "spank/record/gres.h"
#include "spank/record/job_state.h"
#include "spank/record/record.h"

namespace gpu_report {

enum class GpuUse {
    idle,
    whole,
    shared,   // partly held, by shards or MPS
    unknown,  // Slurm does not say enough to tell
};

// What telemetry says of a GPU.
struct Reading {
    std::optional<double> utilisation;  // of its busiest engine, for kernels or for video, in percent
    std::optional<double> memory_used_mib;
    std::optional<double> memory_total_mib;
    std::optional<double> power_watts = {};
    std::optional<double> temperature = {};  // in °C
    std::optional<bool> is_throttled = {};   // by heat or by the hardware, and not by its power cap
    bool is_recorded = false;                // by the node's sampler
    bool lacks_video = false;                // so the utilisation is a lower bound
    // In percent: of its SMs that had work, of its tensor cores' cycles, and of its memory's bandwidth.
    std::optional<double> sm_activity = {};
    std::optional<double> tensor_activity = {};
    std::optional<double> memory_activity = {};
    // Of the time in which its memory was in use. That is no bandwidth, but every card tells it.
    std::optional<double> memory_busy = {};
    std::optional<double> power_limit_watts = {};
    // These three are known if `is_throttled` is. The first two are causes of that.
    bool is_hot = false;
    bool is_power_braked = false;
    bool is_power_capped = false;
    bool has_exporters_activity = false;  // beside a sampler's figures

    std::optional<double> power_share() const {
        return power_watts && power_limit_watts > 0 ? std::optional(*power_watts / *power_limit_watts)
                                                    : std::nullopt;
    }
    bool has_activity() const { return sm_activity || tensor_activity || memory_activity; }
    void take_activity(const Reading& other) {
        sm_activity = other.sm_activity;
        tensor_activity = other.tensor_activity;
        memory_activity = other.memory_activity;
    }
};

struct Gpu {
    std::optional<int> index;
    std::string type;
    GpuUse use = GpuUse::idle;
    std::vector<size_t> holders;  // places in Cluster::jobs
    std::string uuid = {};
    std::string bus_id = {};
    Reading reading = {};
    bool is_sick = false;                   // or it may be, because a fault on its node cannot be placed
    std::optional<double> memory_mib = {};  // as it was last measured

    bool is_allocated() const { return use == GpuUse::whole || use == GpuUse::shared; }
};

// Something that can keep a job off a GPU, and that we do not judge. Of Slurm's records, the setting itself.
struct Caveat {
    Message text;
    bool only_for_fit = false;  // it depends on the job's size, or on where the job is submitted
};

// What a node has of a generic resource other than GPUs.
struct NodeGres : Gres {
    int64_t in_use = 0;
    std::optional<int64_t> most_left_on_a_gpu = {};  // of shards on GPUs that are in use, from Slurm 23.11 on
};

// Slurm counts those of a node in 16 bits.
constexpr int64_t k_max_cpus = UINT16_MAX;

struct Node {
    std::string name;
    std::string address;
    std::string host_name;
    std::vector<std::string> features;
    std::string state_text;
    NodeState state;
    std::string reason;
    Message why_use_unknown;  // of a host's GPUs
    std::string owner;        // of a node given to one user at a time
    std::string mcs_label;
    std::vector<std::string> partitions;
    // What jobs can have, so without what is set aside for the system.
    int64_t cpus = 0;
    int64_t cpus_allocated = 0;
    int64_t cpus_per_core = 1;
    int64_t threads_per_core = 1;  // more than that, where a site counts each core as one CPU
    int64_t sockets = 1;
    int64_t gpu_sockets = 0;  // that gres.conf binds its GPUs to, if any
    int64_t cores_per_socket = 1;
    int64_t memory_mib = 0;
    int64_t memory_allocated_mib = 0;
    std::vector<Gpu> gpus;
    bool lacks_layout = false;            // some GPUs have no index, only because its types could lie any way
    std::optional<double> units_per_gpu;  // of shards or MPS
    std::vector<NodeGres> other_gres;
    int64_t tmp_disk_mib = 0;
    int64_t weight = 1;  // Slurm takes the lightest nodes first
    // Nodes that no switch joins cannot share a job.
    int64_t fabric = 0;
    std::vector<Fault> faults;
    // Its block of the topology as a hostlist, and whether a job runs there. Read only for Exclusive=TOPO.
    std::string block;
    std::optional<bool> block_is_in_use;
    std::vector<Caveat> caveats;

    bool is_in(std::string_view partition) const {
        return std::ranges::find(partitions, partition) != partitions.end();
    }
    bool has_idle_gpu() const { return std::ranges::find(gpus, GpuUse::idle, &Gpu::use) != gpus.end(); }
    // Slurm does not know that it is sick, and could give it to any job here.
    bool has_idle_sick_gpu() const {
        return std::ranges::any_of(gpus,
                                   [](const Gpu& gpu) { return gpu.is_sick && gpu.use != GpuUse::whole; });
    }
    int64_t cpus_free() const { return std::max<int64_t>(cpus - cpus_allocated, 0); }
    int64_t memory_free_mib() const { return std::max<int64_t>(memory_mib - memory_allocated_mib, 0); }
};

// What a job gets if it does not say, and the most that it may ask for, in MiB.
struct MemoryRules {
    std::optional<int64_t> default_per_gpu;
    std::optional<int64_t> default_per_cpu;
    std::optional<int64_t> default_per_node;
    std::optional<int64_t> max_per_cpu;
    std::optional<int64_t> max_per_node;
};

// Empty lists allow or deny nothing in particular.
struct Partition {
    std::string name;
    std::string state;
    bool is_default = false;
    std::vector<std::string> allow_groups;
    std::vector<std::string> allow_accounts;
    std::vector<std::string> deny_accounts;
    std::vector<std::string> allow_qos;
    std::vector<std::string> deny_qos;
    std::string qos;
    bool root_only = false;
    bool refuses_root = false;
    bool needs_reservation = false;
    bool whole_nodes = false;
    bool whole_blocks = false;  // of the topology
    bool one_user_a_node = false;
    int64_t jobs_per_core = 1;
    bool forces_sharing = false;  // else only jobs that ask for it share cores
    std::optional<Seconds> default_time;
    std::optional<Seconds> max_time;
    int64_t min_nodes = 0;
    std::optional<int64_t> max_nodes;
    // For all of its jobs on a node together.
    std::optional<int64_t> max_cpus_per_node;
    std::optional<int64_t> max_cpus_per_socket;
    std::optional<int64_t> default_cpus_per_gpu;
    MemoryRules memory;
    Resources resources;
    Resources billing_weights;  // with memory's for each MiB
    int64_t priority_tier = 0;
    std::string preempt_mode;  // in lower case
    std::string nodes;         // a hostlist
    int64_t node_count = 0;    // with those that have no GPUs
    std::string submit_hosts;  // a hostlist; empty for any
    std::vector<Caveat> caveats;
};

// Multi-Category Security, which keeps jobs with different labels off one node.
struct McsRules {
    std::string plugin;  // user, group, account or label; empty if there is none
    bool labels_every_job = false;
    bool separates_every_job = false;  // else only those that ask with --exclusive=mcs
    std::vector<std::string> groups;   // that are labels, the preferred first
};

struct SlurmConfig : PrivateData {
    std::string cluster;
    std::string version;
    std::string slurm_user;
    bool has_database = false;
    bool enforces_accounts = false;
    // From Slurm 23.02, a partition's lists of accounts cover sub-accounts, and count only if accounts are
    // enforced.
    bool has_nested_account_lists = false;
    bool enforces_limits = false;
    bool enforces_qos = false;
    bool has_safe_limits = false;  // a job starts only if it can finish within the limits in minutes
    bool has_fair_share = false;
    bool bills_largest_resource = false;     // of a node's, in place of their sum
    bool bills_gres_apart = false;           // on top of the largest of the others
    bool has_submit_rules = false;           // a job_submit or cli_filter plugin, which can change any job
    bool refuses_over_limits = false;        // of a partition, as the job is submitted
    bool refuses_for_any_partition = false;  // a job that one of its partitions would not run
    std::optional<int64_t> max_array_size;
    bool one_task_a_core = false;
    bool allocates_sockets = false;
    bool has_switches = false;
    Seconds usage_half_life = 0;
    std::string usage_reset;  // in lower case, such as "monthly"; empty if there is none
    bool allocates_memory = false;
    bool whole_nodes = false;
    bool hides_cloud_nodes = false;
    bool tracks_gpus = false;       // as a TRES
    bool has_blocks = false;        // a topology whose parts a job can have to itself
    bool lists_cores_late = false;  // those of a new reservation, for some seconds
    bool preempts = false;
    bool preempts_by_qos = false;  // else by the partitions' tiers
    std::string preempt_mode;      // in lower case
    Seconds preempt_exempt_time = 0;
    bool has_time_slices = false;
    // Before Slurm 23.11.7, each job of a partition that allows oversubscription counts as sharing its cores.
    bool knows_sharing_jobs = false;
    // Before Slurm 23.02.6, scontrol adds a new type of GPU to a job's old one, and the job can then never
    // start.
    bool can_change_gpu_type = false;
    McsRules mcs;
    std::optional<int64_t> default_cpus_per_gpu;
    MemoryRules memory;

    bool is_at_least(std::string_view release) const { return !natural_less(version, release); }
};

// Who asks, as that cluster knows them.
struct Caller {
    std::string user;
    std::vector<std::string> groups;
};

using CoresByNode = std::map<std::string, std::vector<int>>;

struct Reservation {
    std::string name;
    Window during;
    std::vector<std::string> flags;
    std::vector<std::string> users;
    std::vector<std::string> groups;
    std::vector<std::string> accounts;
    std::vector<std::string> qos;
    std::vector<std::string> allowed_partitions;
    std::string partition;  // from which its nodes were taken
    // Each node, with the number of cores reserved there, or 0 for the whole node.
    std::map<std::string, int64_t> nodes;
    int64_t core_count = 0;
    CoresByNode cores;            // if they are known
    std::vector<GpuAmount> gpus;  // on all of its nodes together, if it has only parts of them
    std::vector<Caveat> caveats;

    bool has_flag(std::string_view flag) const { return std::ranges::find(flags, flag) != flags.end(); }
    bool reaches(const std::string& node) const {
        return nodes.contains(node) || has_flag("FLEX") || has_flag("ANY_NODES");
    }
    // The interval that is under way or next at `time`, for one that Slurm showed at `shown`.
    Window window_at(Time time, Time shown) const;
    bool is_active(Time now) const { return window_at(now, now).overlaps(now, now + 1); }
};

// What a job asks for, as far as it decides when the job can start.
struct ResourceRequest {
    std::vector<GpuAmount> gpus;  // in all, for each task of an array
    int64_t shards = 0;
    std::string gpu_option;  // as scontrol calls the one that asks for them, such as TresPerNode
    int64_t gpus_in_option = 0;
    int64_t nodes = 1;  // the least
    bool whole_nodes = false;
    std::string features;
    std::string required_nodes;
    std::string excluded_nodes;
    std::optional<Seconds> least_time;  // --time-min
    std::string dependency;
    std::string licenses;
    std::optional<int64_t> priority;
    // Of an array whose waiting tasks are still one job:
    JobId array = 0;
    std::string task_ids;
    int64_t tasks = 1;
    std::optional<int64_t> most_tasks_running;

    double gpu_count() const;
};

struct Job {
    JobInfo info;
    std::string state;
    std::string nodes;
    std::optional<Time> submit;
    std::optional<Time> eligible;
    std::optional<Time> start;
    std::optional<Time> end;  // of a running job, where its time limit falls
    bool was_resized = false;
    std::optional<ExitStatus> exit;  // it counts only once the job is over
    std::optional<Seconds> time_limit;
    Seconds time_used = 0;
    Allocation allocation;
    std::string tres;  // as Slurm prints it; of a pending job, what it asks for
    // Read only where they decide what is left for other jobs:
    CoresByNode cores;
    std::string reservation;
    bool shares_cores = false;
    ResourceRequest request;
    // Of a pending job:
    std::string reason;
    std::string planned_nodes;  // from `start` on
    double gpus_wanted = 0;     // by all of its array's waiting tasks

    bool is_process = false;  // on a plain server; its id is its pid

    std::optional<JobId> number() const { return is_process ? std::nullopt : std::optional(info.id); }
    std::string label() const;
    bool is_running() const { return stage_of(state) == JobStage::running; }
    bool is_over() const { return stage_of(state) == JobStage::over; }
    // Between two other states, in which Slurm's figures for it are in flux.
    bool is_changing() const { return !is_running() && !is_over() && !is_waiting(); }
    bool is_waiting() const { return stage_of(state) == JobStage::waiting; }
    // The id of its array, or 0.
    JobId array() const { return info.array ? info.array->parent : request.array; }
};

// The jobs must be in order of id. Null if it is not among them.
const Job* find_job(const std::vector<Job>& jobs, JobId id);

struct Cluster {
    std::string name;
    bool is_sibling = false;  // reached through the local slurmdbd, so that sbatch needs --clusters
    // A plain GPU server: one node with no Slurm, whose jobs are processes.
    bool is_host = false;
    std::string devices_variable;  // on a host, the environment variable that picks GPUs for a program
    SlurmConfig config;
    Caller caller;
    std::optional<Limits> limits;  // if they were read
    std::vector<Node> nodes;       // those with GPUs
    Resources resources;           // of all nodes
    std::string hidden_nodes;      // a hostlist of those that may have GPUs, and that Slurm does not list
    std::vector<Partition> partitions;
    std::vector<Reservation> reservations;
    std::vector<Job> jobs;
    bool lacks_jobs = false;          // Slurm or the site hides those of other users
    bool lacks_reservations = false;  // Slurm hides those that the reader may not use
    QueueHistory history;
    Time time = 0;          // at which Slurm was asked
    bool is_stale = false;  // it has not answered since

    const Partition* find_partition(std::string_view partition) const;
    const Reservation* find_reservation(std::string_view reservation) const;
    // Root, or Slurm's own user.
    bool is_admin(const std::string& user) const {
        return user == "root" || (!user.empty() && user == config.slurm_user);
    }
    // Whether a user's accounts and QOS decide which GPUs they can have.
    bool goes_by_associations() const;
};

Message hidden_nodes_text(const Cluster& cluster);

}  // namespace gpu_report
