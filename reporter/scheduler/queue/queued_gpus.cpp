#include "reporter/scheduler/queue/queued_gpus.h"

#include "spank/base/text.h"

namespace gpu_report {

std::optional<QueuedGpus> count_queued(const Queue& queue,
                                       const std::function<bool(const QueuedJob&)>& counts) {
    if (queue.cluster().lacks_jobs) {
        return std::nullopt;
    }
    QueuedGpus queued;
    for (const QueuedJob& entry : queue.jobs()) {
        if (entry.reason->is_queued && counts(entry)) {
            const auto type = entry.only_type();
            queued.jobs += entry.job->request.tasks;
            queued.gpus += entry.job->gpus_wanted;
            (type ? queued.by_type[*type] : queued.of_several_types) += entry.job->gpus_wanted;
            for (const std::string_view partition :
                 type ? split(entry.job->info.partition, ",") : std::vector<std::string_view>{}) {
                queued.by_partition[std::string(partition)][type.value()] += entry.job->gpus_wanted;
            }
        }
    }
    return queued;
}

double QueuedGpus::of(const std::string& type, const std::string& partition) const {
    if (!partition.empty() && !by_partition.contains(partition)) {
        return 0;
    }
    const auto& types = partition.empty() ? by_type : by_partition.at(partition);
    return types.contains(type) ? types.at(type) : 0;
}

}  // namespace gpu_report
