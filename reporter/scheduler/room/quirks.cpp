#include "reporter/scheduler/room/quirks.h"

#include <algorithm>

// Found by submitting generated jobs to Slurm 22.05, 24.11 and 26.05. See gres_select_filter_sock_core in its
// source.
namespace gpu_report {
namespace {

bool leaves_threads(const Node& node, const Shape& shape) {
    return !shape.whole_nodes && shape.cpus_per_core < node.cpus_per_core;
}

// Slurm picks the node, and then finds that it has given the job too few cores.
bool fails_in_layout(const Offer& offer, const Shape& shape, bool is_new) {
    const JobRequest& request = *shape.request;
    const bool has_more_cpus = std::max(offer.least.gpus * shape.cpus_per_gpu, request.cpus_per_node) >
                               offer.least.tasks * shape.cpus_per_task;
    if (!is_new && request.gpus_per_task > 0 && request.gpus_per_node > 0 &&
        shape.cpus_per_node > offer.least.tasks * shape.cpus_per_task) {
        return true;
    }
    return leaves_threads(*offer.node, shape) &&
           (is_new ? shape.cpus_per_gpu > 0 && request.tasks_per_core > 0
                   : has_more_cpus || request.cpus_per_gpu > 0);
}

// The tasks, the GPUs and --mincpus each ask for CPUs, and Slurm does not always take the largest number.
bool counts_cpus_two_ways(const Offer& offer, const Shape& shape, bool is_new) {
    const JobRequest& request = *shape.request;
    const Node& node = *offer.node;
    const Part& least = offer.least;
    if (shape.cpus_per_gpu == 0) {
        return is_new && (request.gpus > 0 || (shape.cpus_per_task > 1 && shape.max_nodes > 1)) &&
               request.cpus_per_node > least.tasks * shape.cpus_per_task;
    }
    const bool is_default = request.cpus_per_gpu == 0;
    const int64_t all_gpus = std::max(shape.gpus, least.gpus * shape.min_nodes);
    const bool has_more_tasks = shape.tasks > all_gpus * shape.cpus_per_gpu && (is_new || request.gpus > 0) &&
                                (!is_default || shape.min_nodes > 1 || offer.most_tasks < shape.tasks);
    return has_more_tasks ||
           (is_new &&
            (std::ranges::count(request.other_gres, "gpu", &Gres::name) > 0 ||
             (!request.other_gres.empty() && request.threads_per_core > 0 && shape.cpus_per_gpu > 1) ||
             request.cpus_per_node > least.gpus * shape.cpus_per_gpu ||
             (leaves_threads(node, shape) && request.gpus > 0 && shape.min_nodes > 1)));
}

// Without --mem, Slurm 22.05 rounds the CPUs down to whole tasks, and then takes off whole cores. It does so
// on the empty node too, as the job is submitted.
bool loses_a_thread(const Offer& offer, const Shape& shape) {
    const int64_t threads = offer.node->cpus_per_core;
    const auto is_uneven = [&](int64_t cpus) { return (cpus - cpus % shape.cpus_per_task) % threads != 0; };
    return shape.memory_per_cpu + shape.memory_per_gpu > 0 && shape.cpus_per_core >= threads &&
           offer.most_tasks * shape.cpus_per_task % threads == 0 &&
           (is_uneven(offer.node->cpus) || is_uneven(offer.available.cpus.at_least));
}

// A job that takes the whole node counts as asking for the CPUs of all its GPUs.
bool lacks_cpus_for_all_gpus(const Node& node, const Shape& shape) {
    const int64_t cpus =
        shape.request->cpus_per_gpu == 0 || shape.is_tested() ? node.cpus : node.cpus / node.cpus_per_core;
    return shape.whole_nodes && std::ssize(node.gpus) * shape.cpus_per_gpu > cpus;
}

// Slurm first tries the sockets that have the GPUs, and for some jobs it tries no others.
bool needs_far_cpus(const Offer& offer, const Shape& shape, bool is_new) {
    const JobRequest& request = *shape.request;
    const Node& node = *offer.node;
    if (node.gpu_sockets == 0 || node.gpu_sockets >= node.sockets) {
        return false;
    }
    const bool shares_out = is_new && shape.gpus > 0 && shape.max_nodes > 1;
    const bool is_bound = shares_out ||
                          (request.tasks_per_node > 0 && (shape.gpus > 0 || is_new) &&
                           (!shape.has_node_count() || shape.max_nodes > 1)) ||
                          (shape.gpus > 0 && shape.cpus_per_gpu > 0) || (is_new && request.cpus_per_node > 1);
    const Part part =
        part_on(node, shape, shares_out ? offer.most_tasks : 1, shape.cpus_per_gpu > 0 ? offer.most_gpus : 0);
    return is_bound && part.cpus + node.cpus_allocated > node.cpus / node.sockets * node.gpu_sockets;
}

bool needs_several_types(const Offer& offer, const Shape& shape) {
    return !shape.type && shape.gpus > 0 && shape.gpus_per_node + shape.request->gpus_per_task == 0 &&
           std::ranges::none_of(offer.available.gpus,
                                [&](const auto& of_type) { return of_type.second >= offer.most_gpus; });
}

}  // namespace

MessageId quirk_of(const Offer& offer, const Shape& shape, const SlurmConfig& config) {
    const bool is_new = config.is_at_least("23.02");
    const bool is_tested = shape.is_tested();
    if (fails_in_layout(offer, shape, is_new) || lacks_cpus_for_all_gpus(*offer.node, shape) ||
        (!is_tested && counts_cpus_two_ways(offer, shape, is_new))) {
        return "cpus_counted_two_ways"_msg;
    }
    if (is_new && shape.whole_nodes && shape.request->gpus_per_task > 0 &&
        offer.most_gpus < divide_up(shape.gpus, shape.max_nodes)) {
        return "uneven_whole_nodes"_msg;
    }
    if (!is_new && (!is_tested || shape.memory_per_gpu > 0) && loses_a_thread(offer, shape)) {
        return "tasks_share_a_core"_msg;
    }
    if (!is_tested && needs_far_cpus(offer, shape, is_new)) {
        return "far_cpus"_msg;
    }
    return !is_tested && is_new && needs_several_types(offer, shape) ? "several_types_on_a_node"_msg
                                                                     : MessageId();
}

// Slurm 22.05 counts each CPU of such a job as a task, and gives each its GPUs while the node has any. See
// dist_tasks_compute_c_b in its source.
double gpu_surplus(const Offer& offer, const Shape& shape, const SlurmConfig& config) {
    const int64_t times = shape.request->cpus_per_gpu * shape.request->gpus_per_task;
    if (times <= 1 || shape.tasks_per_node > 0 || shape.whole_nodes || config.is_at_least("23.02")) {
        return 1;
    }
    int64_t room = 0;
    for (const auto& [type, count] : offer.available.gpus) {
        room += shape.is_meant(type) ? count : 0;
    }
    return std::clamp(static_cast<double>(room) / static_cast<double>(offer.least.gpus), 1.0,
                      static_cast<double>(times));
}

}  // namespace gpu_report
