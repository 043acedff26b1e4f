// A request as Slurm completes it for one way of submitting it, and what it then takes of a node.
#pragma once

#include "reporter/scheduler/access/access.h"
#include "reporter/scheduler/request/job_request.h"
#include "reporter/scheduler/room/remarks.h"

namespace gpu_report {

// A count of 0 sets no rule.
struct Shape : Submission {
    const JobRequest* request = nullptr;
    std::optional<std::string> type = {};  // absent: any
    bool preempts = false;

    int64_t min_nodes = 1;
    int64_t max_nodes = INT64_MAX;
    bool takes_most_nodes = false;
    bool gets_node_count = false;  // from the line that we print, so Slurm need not work it out
    std::vector<std::string> allowed_nodes = {};  // if it may choose among those of --nodelist
    std::vector<std::string> required_nodes = {};
    int64_t tasks = 0;
    int64_t tasks_per_node = 0;
    int64_t cpus_per_task = 1;
    int64_t cpus_per_gpu = 0;
    int64_t cpus_per_node = 1;           // the least
    int64_t cpus_per_core = k_max_cpus;  // the most that it uses
    int64_t gpus = 0;
    int64_t gpus_per_node = 0;
    // In MiB. With none of these, it takes all of a node's.
    int64_t memory = 0;
    int64_t memory_per_cpu = 0;
    int64_t memory_per_gpu = 0;
    int64_t free_memory_per_gpu = 0;   // Slurm looks for DefMemPerGPU even if the job takes less
    std::optional<Seconds> time = {};  // the least that it would start with; absent: no limit
    bool needs_time = false;   // without --time, its limits would give it more than the partition allows
    bool has_own_time = true;  // or Slurm sets it only as the job starts, and until then counts it as endless

    Message refusal = {};  // why it can never run in this partition, whatever its nodes
    std::vector<LazyCaveat> caveats = {};

    bool is_tested() const { return request->tested && request->tested->partition == partition->name; }
    bool has_node_count() const {
        return gets_node_count || (request->has_node_count && min_nodes == max_nodes);
    }
    // With such a total of GPUs, Slurm also tries nodes that have only some of them. Newer releases do so
    // even for a total alone, as do all where there are shards.
    bool has_loose_total(bool even_alone = false) const {
        return request->gpus > 1 && request->gpus_per_node + request->gpus_per_task == 0 &&
               (even_alone || tasks + cpus_per_gpu + request->threads_per_core > 0);
    }
    // Slurm lets nodes that are all named differ in what a constraint in brackets wants alike.
    bool names_all_nodes() const { return std::ssize(required_nodes) >= max_nodes; }
    bool is_meant(std::string_view gpu_type) const { return !type || gpu_type == *type; }
    // The same on each of so many nodes.
    Shape spread_evenly(int64_t nodes) const;
};

Shape shape_of(const JobRequest& request, Submission submission, const Cluster& cluster);

// What a job has on one node.
struct Part {
    int64_t tasks = 1;
    int64_t gpus = 0;
    int64_t cpus = 1;  // in whole cores
    int64_t memory_mib = 0;
    int64_t free_memory_mib = 0;  // that the node must have

    bool operator==(const Part&) const = default;
};

// With at least so many tasks and GPUs, and no fewer than any of its nodes must have.
Part part_on(const Node& node, const Shape& shape, int64_t tasks = 1, int64_t gpus = 0);

}  // namespace gpu_report
