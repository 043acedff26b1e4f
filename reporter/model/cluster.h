// A cluster as it is now.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/node_state.h"
#include "reporter/support/time_text.h"
#include "spank/record/gres.h"
#include "spank/record/record.h"

namespace gpu_report {

enum class GpuUse {
    idle,
    whole,
    shared,   // partly held, by shards or MPS
    unknown,  // Slurm does not say enough to tell
};

struct Gpu {
    std::optional<int> index;
    std::string type;
    GpuUse use = GpuUse::idle;
    std::vector<size_t> holders;  // places in Cluster::jobs

    bool is_allocated() const { return use == GpuUse::whole || use == GpuUse::shared; }
};

struct Node {
    std::string name;
    std::string state_text;
    NodeState state;
    std::string reason;
    std::string owner;  // of a node given to one user at a time
    std::vector<std::string> partitions;
    // What jobs can have, so without what is set aside for the system.
    int64_t cpus = 0;
    int64_t cpus_allocated = 0;
    int64_t cpus_per_core = 1;
    int64_t memory_mib = 0;
    int64_t memory_allocated_mib = 0;
    std::vector<Gpu> gpus;
    std::optional<double> units_per_gpu;  // of shards or MPS

    int64_t cpus_free() const { return std::max<int64_t>(cpus - cpus_allocated, 0); }
    int64_t memory_free_mib() const { return std::max<int64_t>(memory_mib - memory_allocated_mib, 0); }
};

struct Partition {
    std::string name;
    std::string state;
};

struct Reservation {
    std::string name;
    Window during;
    std::vector<std::string> flags;
    std::vector<std::string> users;
    std::vector<std::string> groups;
    std::vector<std::string> accounts;
    std::string partition;
    // Each node, with the number of cores reserved there, or 0 for the whole node.
    std::map<std::string, int64_t> nodes;

    bool has_flag(std::string_view flag) const { return std::ranges::find(flags, flag) != flags.end(); }
};

struct Job {
    JobInfo info;
    std::string state;
    std::string nodes;
    std::optional<Time> submit;
    std::optional<Time> start;
    std::optional<Time> end;  // of a running job, where its time limit falls
    bool was_resized = false;
    std::optional<Seconds> time_limit;
    Seconds time_used = 0;
    Allocation allocation;

    bool is_running() const { return state == "RUNNING" || state == "SUSPENDED" || state == "STOPPED"; }
    bool is_over() const;
    // Between two other states, in which Slurm's figures for it are in flux.
    bool is_changing() const { return !is_running() && !is_over() && !is_waiting(); }
    bool is_waiting() const;
};

struct Cluster {
    std::string name;
    std::vector<Node> nodes;  // those with GPUs
    std::vector<Partition> partitions;
    std::vector<Reservation> reservations;
    std::vector<Job> jobs;
    Time time = 0;  // at which Slurm was asked
};

}  // namespace gpu_report
