// Follows _valid_job_part, _part_access_check and _valid_pn_min_mem in Slurm's job_mgr.c.
#include "reporter/scheduler/room/shape.h"

#include <algorithm>

#include "reporter/model/run.h"

namespace gpu_report {
namespace {

template <typename Value>
std::optional<Value> first_of(std::optional<Value> preferred, std::optional<Value> other) {
    return preferred ? preferred : other;
}

// Slurm 22.05 takes such a job, and 26.05 does not.
void refuse_if_new(Shape& shape, const SlurmConfig& config, MessageId why) {
    if (config.is_at_least("26.05")) {
        shape.refusal = why;
    } else if (config.is_at_least("23.02")) {
        shape.caveats.push_back({[why] { return "some_releases_refuse"_msg(why); }, true});
    }
}

// With no --time, a job gets the default, or else the most that its limits allow.
std::optional<Seconds> default_time(const Shape& shape, const Partition& partition, const Cluster& cluster) {
    if (partition.default_time) {
        return partition.default_time;
    }
    std::optional<Seconds> wall;
    if (cluster.limits && cluster.config.enforces_limits) {
        for (const Qos* qos : cluster.limits->ranked_qos(shape.qos, partition.qos)) {
            wall = first_of(wall, qos->limits.max_wall);
        }
        const Association* own = cluster.limits->find(shape.account, shape.caller->user, partition.name);
        wall = first_of(wall, own != nullptr ? own->limits.max_wall : std::nullopt);
    }
    return wall;
}

void settle_time(Shape& shape, const Qos& qos, const Cluster& cluster) {
    const JobRequest& request = *shape.request;
    const auto most = shape.partition->max_time;
    const auto usual = request.time ? request.time : default_time(shape, *shape.partition, cluster);
    shape.has_own_time = request.least_time || usual || request.submitted != nullptr;
    shape.time = first_of(request.least_time, first_of(usual, most));
    const bool is_bound = most && !qos.outranks_partition_time;
    if (is_bound && !request.time && !request.least_time && usual > most) {
        shape.time = most;
        shape.needs_time = true;
    } else if (is_bound &&
               (shape.time > most || (request.time > most && cluster.config.refuses_over_limits))) {
        shape.refusal = "allows_at_most"_msg(format_duration(most.value_or(0)));
    }
    // One of its partitions sets the time for all. If that has no default, a reservation may be in the way.
    const auto is_later = [&](const Reservation& reservation) {
        return reservation.during.from > cluster.time;
    };
    for (const std::string& name : request.time ? std::vector<std::string>{} : request.filter.partitions) {
        const Partition* other = cluster.find_partition(name);
        const auto is_over = [](std::optional<Seconds> time, std::optional<Seconds> limit) {
            return limit && time > limit;
        };
        if (other != nullptr && other != shape.partition && shape.caveats.empty() &&
            (is_over(default_time(shape, *other, cluster), most) ||
             (shape.partition->default_time && !other->default_time &&
              std::ranges::any_of(cluster.reservations, is_later)) ||
             (cluster.config.refuses_for_any_partition && is_over(usual, other->max_time)))) {
            shape.caveats.push_back({"partitions_differ_in_time"_msg, true});
        }
    }
}

// From Slurm 23.02 on, a --nodelist that is longer than the job gives nodes to choose among.
void settle_named_nodes(Shape& shape, const SlurmConfig& config) {
    const JobRequest& request = *shape.request;
    const auto named = std::ssize(request.required_nodes);
    if (config.is_at_least("23.02") && named > shape.min_nodes) {
        shape.allowed_nodes = request.required_nodes;
        return;
    }
    shape.required_nodes = request.required_nodes;
    if (request.has_fewer_tasks_than_named_nodes) {
        std::ranges::sort(shape.required_nodes, natural_less);
        shape.required_nodes.resize(static_cast<size_t>(request.tasks));
        std::ranges::sort(shape.required_nodes);
    } else if (named > shape.max_nodes) {
        shape.refusal = "nodelist_too_long"_msg;
    }
    shape.min_nodes = std::max(shape.min_nodes, std::ssize(shape.required_nodes));
}

void settle_nodes(Shape& shape, const Qos& qos, const SlurmConfig& config) {
    const JobRequest& request = *shape.request;
    const Partition& partition = *shape.partition;
    shape.min_nodes = std::max<int64_t>(request.min_nodes, 1);
    shape.max_nodes = request.max_nodes > 0 ? request.max_nodes : INT64_MAX;
    shape.takes_most_nodes = request.max_nodes > 0 && !request.prefers_fewest_nodes && request.gpus == 0;
    shape.tasks = request.tasks;
    shape.tasks_per_node = request.tasks_per_node;
    settle_named_nodes(shape, config);
    if (shape.tasks == 0 && shape.tasks_per_node > 0 &&
        (request.max_nodes == 0 || request.max_nodes == shape.min_nodes)) {
        shape.tasks = shape.min_nodes * shape.tasks_per_node;
    }
    if (shape.tasks > 0 && shape.tasks_per_node > 0) {
        shape.min_nodes = std::max(shape.min_nodes, divide_up(shape.tasks, shape.tasks_per_node));
        if (shape.min_nodes > shape.max_nodes) {
            shape.refusal = "too_many_tasks_for_nodes"_msg;
        }
    }
    if (request.lacks_task_count) {
        refuse_if_new(shape, config, "gpus_per_task_needs_count"_msg);
    }
    if (shape.tasks > 0 && shape.tasks < shape.min_nodes) {
        refuse_if_new(shape, config, "fewer_tasks_than_nodes"_msg);
    }
    shape.min_nodes =
        std::max(shape.min_nodes, std::min(request.constraint.counted_nodes(), shape.max_nodes));
    if (partition.min_nodes > shape.min_nodes && !qos.outranks_partition_min_nodes) {
        shape.min_nodes = std::min(partition.min_nodes, shape.max_nodes);
        if (partition.min_nodes > shape.max_nodes) {
            shape.refusal = "needs_at_least"_msg("n_node"_msg(partition.min_nodes));
        }
    }
    if (partition.max_nodes && !qos.outranks_partition_max_nodes) {
        if (std::max(shape.min_nodes, request.max_nodes) > *partition.max_nodes) {
            shape.refusal = "allows_at_most"_msg("n_node"_msg(*partition.max_nodes));
        }
        if (config.is_at_least("26.05") && !request.has_node_count && shape.tasks > *partition.max_nodes) {
            shape.refusal = "each_task_counts_as_node"_msg(*partition.max_nodes);
        }
        shape.max_nodes = std::min(shape.max_nodes, *partition.max_nodes);
    }
    // Only tasks and GPUs that are left over bring a job further nodes.
    const int64_t useful = shape.tasks > 0                              ? shape.tasks
                           : request.gpus > 0 || shape.takes_most_nodes ? INT64_MAX
                                                                        : 1;
    shape.max_nodes = std::max(
        shape.min_nodes, std::min({shape.max_nodes, useful, request.gpus > 0 ? request.gpus : INT64_MAX}));
}

void settle_cpus(Shape& shape, const Cluster& cluster) {
    const SlurmConfig& config = cluster.config;
    const JobRequest& request = *shape.request;
    shape.cpus_per_task = std::max<int64_t>(request.cpus_per_task, 1);
    shape.cpus_per_node = std::max<int64_t>(request.cpus_per_node, 1);
    shape.cpus_per_gpu =
        request.cpus_per_gpu + request.cpus_per_task > 0 || !request.names_gpus()
            ? request.cpus_per_gpu
            : first_of(shape.partition->default_cpus_per_gpu, config.default_cpus_per_gpu).value_or(0);
    shape.cpus_per_task = std::max(shape.cpus_per_task, shape.cpus_per_gpu * request.gpus_per_task);
    // The tasks keep the CPUs that they got in a partition that Slurm tried before.
    const auto gives_more = [&](const std::string& name) {
        const Partition* other = cluster.find_partition(name);
        return other != nullptr && other->default_cpus_per_gpu > shape.cpus_per_gpu;
    };
    if (request.gpus_per_task > 0 && request.cpus_per_task == 0 &&
        std::ranges::any_of(request.filter.partitions, gives_more)) {
        shape.caveats.push_back({"partitions_differ_in_cpus"_msg, true});
    }
}

void settle_memory(Shape& shape, const Cluster& cluster) {
    const SlurmConfig& config = cluster.config;
    const JobRequest& request = *shape.request;
    const MemoryRules& own = shape.partition->memory;
    const bool is_given = request.memory || request.memory_per_cpu || request.memory_per_gpu;
    const auto usual_per_gpu = first_of(own.default_per_gpu, config.memory.default_per_gpu);
    const auto per_gpu = is_given || !request.names_gpus() ? request.memory_per_gpu : usual_per_gpu;
    shape.free_memory_per_gpu =
        config.allocates_memory && !per_gpu && request.submitted == nullptr ? usual_per_gpu.value_or(0) : 0;
    const MemoryRules& usual = own.default_per_cpu || own.default_per_node ? own : config.memory;
    shape.memory_per_gpu = per_gpu.value_or(0);
    shape.memory_per_cpu = (is_given || per_gpu ? request.memory_per_cpu : usual.default_per_cpu).value_or(0);
    shape.memory = (is_given || per_gpu ? request.memory : usual.default_per_node).value_or(0);
    // After a partition with DefMemPerGPU, such a job asks for all the memory of a node.
    const auto clears_memory = [&](const std::string& name) {
        const Partition* other = cluster.find_partition(name);
        return other != nullptr && other->memory.default_per_gpu;
    };
    if (!is_given && !per_gpu && request.names_gpus() && request.submitted == nullptr &&
        std::ranges::any_of(request.filter.partitions, clears_memory)) {
        shape.caveats.push_back({"partitions_differ_in_memory"_msg, true});
    }

    // Slurm adds CPUs to a job that asks for more memory than its CPUs may have.
    const MemoryRules& most = own.max_per_cpu || own.max_per_node ? own : config.memory;
    if (!most.max_per_cpu && !most.max_per_node) {
        return;
    }
    // For what a whole node has, it goes by the partition's first.
    const auto first = std::ranges::find_if(
        cluster.nodes, [&](const Node& node) { return node.is_in(shape.partition->name); });
    const bool has_first = first != cluster.nodes.end();
    const int64_t memory = request.memory == 0 && has_first ? first->memory_mib : shape.memory;
    if (most.max_per_cpu && shape.memory_per_cpu > *most.max_per_cpu) {
        const int64_t times = divide_up(shape.memory_per_cpu, *most.max_per_cpu);
        shape.cpus_per_task = std::min(shape.cpus_per_task * times, k_max_cpus + 1);
        shape.memory_per_cpu = divide_up(shape.memory_per_cpu, times);
    } else if (most.max_per_cpu) {
        shape.cpus_per_node = std::max(shape.cpus_per_node, divide_up(memory, *most.max_per_cpu));
    }
    int64_t cpus =
        std::max(shape.cpus_per_node,
                 shape.cpus_per_task *
                     std::max({int64_t{1}, shape.tasks_per_node,
                               request.max_nodes > 0 ? divide_up(shape.tasks, request.max_nodes) : 1}));
    if (shape.whole_nodes && has_first) {
        cpus = first->cpus;
        for (const Node& node : config.is_at_least("23.02") ? cluster.nodes : std::span<const Node>()) {
            cpus = node.is_in(shape.partition->name) ? std::max(cpus, node.cpus) : cpus;
        }
    }
    if (most.max_per_node &&
        std::max(memory, shape.memory_per_cpu * std::min(cpus, k_max_cpus)) > *most.max_per_node) {
        shape.refusal = "allows_at_most_node"_msg("n_m_memory"_msg(*most.max_per_node));
    }
}

void settle_threads(Shape& shape, const SlurmConfig& config) {
    const JobRequest& request = *shape.request;
    const int64_t tasks_per_core =
        request.tasks_per_core == 0 && config.one_task_a_core ? 1 : request.tasks_per_core;
    shape.cpus_per_core = std::min(request.threads_per_core > 0 ? request.threads_per_core : k_max_cpus,
                                   tasks_per_core > 0 ? tasks_per_core * shape.cpus_per_task : k_max_cpus);
}

}  // namespace

Shape shape_of(const JobRequest& request, Submission submission, const Cluster& cluster) {
    const SlurmConfig& config = cluster.config;
    Shape shape{std::move(submission), &request};
    shape.whole_nodes = request.whole_nodes || shape.takes_whole_nodes(config);
    shape.one_user_a_node = request.one_user_a_node;
    shape.type = request.gpu_type.empty() ? std::nullopt : std::optional(request.gpu_type);
    shape.gpus = request.gpus;
    shape.gpus_per_node = request.gpus_per_node;
    static const Qos k_no_qos;
    const Qos* qos = cluster.limits ? cluster.limits->find_qos(shape.qos) : nullptr;
    settle_nodes(shape, qos != nullptr ? *qos : k_no_qos, config);
    // Slurm gives each node the same number of tasks here.
    if (request.tasks_per_gpu > 0 && shape.has_node_count() && shape.gpus % shape.min_nodes == 0) {
        shape.gpus_per_node = std::max(shape.gpus_per_node, shape.gpus / shape.min_nodes);
    }
    settle_cpus(shape, cluster);
    settle_memory(shape, cluster);
    settle_threads(shape, config);
    settle_time(shape, qos != nullptr ? *qos : k_no_qos, cluster);
    if (config.max_array_size && request.last_array_index >= *config.max_array_size) {
        shape.refusal = "array_index_too_high"_msg(*config.max_array_size);
    }
    if (std::ssize(shape.required_nodes) > (shape.takes_most_nodes ? 0 : 1) && !shape.names_all_nodes() &&
        !request.constraint.choices().empty()) {
        shape.caveats.push_back({"brackets_with_nodelist"_msg, true});
    }
    if (config.is_at_least("23.02") && !request.constraint.counts().empty() &&
        shape.tasks + shape.tasks_per_node + request.threads_per_core > 0) {
        shape.caveats.push_back({"counts_with_tasks"_msg, true});
    }
    // Slurm 22.05 counts all the GPUs of a named node towards the total, which may leave too few for the
    // next.
    if (!config.is_at_least("23.02") && !shape.required_nodes.empty() && request.gpus_per_node > 1 &&
        request.gpus > request.gpus_per_node) {
        shape.caveats.push_back({"both_gpu_counts_with_nodelist"_msg, true});
    }
    if (config.allocates_sockets && !shape.whole_nodes) {
        shape.caveats.push_back({"whole_sockets"_msg, true});
    }
    if (shape.whole_nodes && request.shards() != nullptr) {
        shape.caveats.push_back({"shards_with_whole_nodes"_msg, true});
    }
    return shape;
}

Shape Shape::spread_evenly(int64_t nodes) const {
    Shape even = *this;
    even.min_nodes = even.max_nodes = nodes;
    even.tasks_per_node = std::max(tasks_per_node, divide_up(tasks, nodes));
    even.gpus_per_node = std::max(gpus_per_node, divide_up(gpus, nodes));
    return even;
}

Part part_on(const Node& node, const Shape& shape, int64_t tasks, int64_t gpus) {
    const JobRequest& request = *shape.request;
    const bool is_alone = shape.max_nodes == 1;
    Part part;
    part.gpus =
        std::max({gpus, shape.gpus_per_node, is_alone ? shape.gpus : std::min<int64_t>(shape.gpus, 1)});
    part.tasks =
        std::max({tasks, shape.tasks_per_node, is_alone ? shape.tasks : 1, part.gpus * request.tasks_per_gpu,
                  request.gpus_per_task > 0 ? divide_up(part.gpus, request.gpus_per_task) : 1});
    part.gpus = std::max(part.gpus, part.tasks * request.gpus_per_task);
    const int64_t per_core = std::min(node.cpus_per_core, shape.cpus_per_core);
    int64_t gpus_held = part.gpus;
    for (const Gres& gres : request.other_gres) {
        gpus_held += gres.name == "gpu" ? gres.count : 0;
    }
    int64_t cores = divide_up(
        std::max({part.tasks * shape.cpus_per_task, gpus_held * shape.cpus_per_gpu, shape.cpus_per_node}),
        per_core);
    if (shape.whole_nodes) {
        cores = std::max(cores, node.cpus / node.cpus_per_core);
        gpus_held = std::max<int64_t>(gpus_held, std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
                                          return shape.is_meant(gpu.type);
                                      }));
    }
    // More than any node has, and few enough to multiply by a size.
    cores = std::min(cores, k_max_cpus + 1);
    part.cpus = cores * node.cpus_per_core;
    part.memory_mib = shape.memory_per_gpu > 0   ? shape.memory_per_gpu * std::min(gpus_held, k_max_cpus)
                      : shape.memory_per_cpu > 0 ? shape.memory_per_cpu * cores * per_core
                      : shape.memory > 0         ? shape.memory
                                                 : node.memory_mib;
    part.free_memory_mib =
        std::max(part.memory_mib, shape.free_memory_per_gpu * std::min(part.gpus, k_max_cpus));
    return part;
}

}  // namespace gpu_report
