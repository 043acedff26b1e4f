// What a job asks for, in sbatch's terms. Flags, a script and a pending job all become this.
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/scheduler/request/constraint.h"

namespace gpu_report {

// Empty lists select everything.
struct NodeFilter {
    std::vector<std::string> types = {};
    std::vector<std::string> partitions = {};
    std::vector<std::string> nodes = {};

    bool wants_type(const std::string& type) const;
    bool wants_partition(std::string_view partition) const;
};

// An option that we do not model, and that can decide whether the job starts.
struct UnknownOption {
    enum Effect {
        narrows,
        narrows_on_switches,
        // `sbatch --test-only` judges the next three.
        narrows_cores,
        narrows_several_nodes,
        narrows_on_sockets,
        widens_if_shared,
        any
    };

    Message text = {};
    Effect effect = any;

    bool can_be_tested() const { return effect >= narrows_cores && effect <= narrows_on_sockets; }
};

// Where `sbatch --test-only` found room for the job at once. That test picks nodes and cores as a start does,
// but knows nothing of limits, of licenses or of how the tasks are laid out.
struct TestedRoom {
    std::string partition;
    int64_t nodes = 0;
};

// A count of 0 was not given.
struct JobRequest {
    NodeFilter filter = {};  // any one of each list will do
    std::vector<std::string> required_nodes = {};
    std::vector<std::string> excluded_nodes = {};
    Constraint constraint = {};
    std::string account = {};
    std::string qos = {};
    std::string reservation = {};

    int64_t min_nodes = 0;
    int64_t max_nodes = 0;
    bool has_node_count = true;  // or it follows from the tasks
    bool prefers_fewest_nodes = false;
    bool has_fewer_tasks_than_named_nodes = false;
    int64_t tasks = 0;
    bool lacks_task_count = false;  // though it asks for GPUs by task
    int64_t tasks_per_node = 0;
    int64_t tasks_per_core = 0;
    int64_t tasks_per_gpu = 0;
    int64_t cpus_per_task = 0;
    int64_t cpus_per_gpu = 0;
    int64_t cpus_per_node = 0;  // the least
    int64_t threads_per_core = 0;
    bool whole_nodes = false;
    bool one_user_a_node = false;

    std::string gpu_type = {};  // that its options name
    int64_t gpus = 0;           // in all
    int64_t gpus_per_node = 0;
    int64_t gpus_per_task = 0;
    std::vector<Gres> other_gres = {};  // on each node, with any further types of GPU

    // In MiB. Here 0 stands for all that a node has.
    std::optional<int64_t> memory = {};
    std::optional<int64_t> memory_per_cpu = {};
    std::optional<int64_t> memory_per_gpu = {};
    int64_t tmp_disk = 0;

    std::optional<Seconds> time = {};  // k_no_real_limit or more for none
    std::optional<Seconds> least_time = {};
    int64_t array_tasks = 1;
    int64_t last_array_index = 0;
    Message held_by = {};  // what keeps it from starting now, whatever is free
    std::vector<UnknownOption> unknown_options = {};
    std::optional<TestedRoom> tested = {};

    // What sbatch cannot ask for:
    std::optional<int64_t> min_vram_mib = {};
    std::map<std::string, int64_t> vram_mib_by_type = {};  // types in lower case
    const Job* submitted = nullptr;  // the pending job that this is, or would be changed into

    bool names_gpus() const { return gpus + gpus_per_node + gpus_per_task > 0; }
    const Gres* shards() const;
};

// With its totals shared out evenly among so many nodes, since squeue does not tell more.
JobRequest request_of(const Job& job, int64_t nodes, const SlurmConfig& config);

constexpr int64_t divide_up(int64_t amount, int64_t parts) {
    return (amount + parts - 1) / parts;
}

}  // namespace gpu_report
