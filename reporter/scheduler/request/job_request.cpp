#include "reporter/scheduler/request/job_request.h"

#include <algorithm>
#include <cmath>

#include "reporter/model/names.h"
#include "spank/record/hostlist.h"

namespace gpu_report {

bool NodeFilter::wants_type(const std::string& type) const {
    return types.empty() || is_selected(types, type_name(type));
}

bool NodeFilter::wants_partition(std::string_view partition) const {
    return is_selected(partitions, partition);
}

const Gres* JobRequest::shards() const {
    const auto found = std::ranges::find(other_gres, "shard", &Gres::name);
    return found == other_gres.end() ? nullptr : &*found;
}

JobRequest request_of(const Job& job, int64_t nodes, const SlurmConfig& config) {
    const ResourceRequest& asked = job.request;
    JobRequest request;
    request.submitted = &job;
    const auto partitions = split_list(job.info.partition);
    request.filter.partitions.assign(partitions.begin(), partitions.end());
    // Only from Slurm 23.02 on can the list be longer than the job, but we make such lists too.
    std::vector<std::string> required = hosts_in(asked.required_nodes);
    (std::ssize(required) >= asked.nodes ? request.filter.nodes : request.required_nodes) =
        std::move(required);
    request.excluded_nodes = hosts_in(asked.excluded_nodes);
    request.constraint = Constraint::of_job(asked.features).value_or(Constraint());
    request.account = job.info.account;
    request.qos = job.info.qos;
    request.reservation = job.reservation;
    request.min_nodes = request.max_nodes = nodes;
    request.whole_nodes = asked.whole_nodes;
    for (const GpuAmount& amount : asked.gpus) {
        const int64_t gpus = std::llround(amount.count);
        if (&amount != asked.gpus.data()) {
            request.other_gres.push_back({"gpu", amount.type, divide_up(gpus, nodes)});
        } else {
            request.gpu_type = amount.type;
            request.gpus_per_node = gpus % nodes == 0 ? gpus / nodes : 0;
            request.gpus = gpus % nodes == 0 ? 0 : gpus;
        }
    }
    if (asked.shards > 0) {
        request.other_gres.push_back({"shard", "", divide_up(asked.shards, nodes)});
    }
    // One CPU a node is what Slurm shows before it applies DefCpuPerGPU.
    request.cpus_per_task = job.allocation.cpus > nodes ? divide_up(job.allocation.cpus.value(), nodes) : 0;
    if (config.allocates_memory && job.allocation.memory_mib) {
        request.memory = divide_up(*job.allocation.memory_mib, nodes);
    }
    request.time = job.time_limit;
    request.least_time = asked.least_time;
    return request;
}

}  // namespace gpu_report
