// How many GPUs are queued for, by type.
#pragma once

#include <functional>

#include "reporter/scheduler/queue/queue.h"

namespace gpu_report {

// Jobs that are held, that wait for a time or a job, or that can never start are not counted.
struct QueuedGpus {
    int64_t jobs = 0;
    double gpus = 0;
    std::map<std::string, double> by_type;
    std::map<std::string, std::map<std::string, double>>
        by_partition;             // and type; a job counts in each of its own
    double of_several_types = 0;  // for jobs that could get one or another

    // An empty partition stands for all.
    double of(const std::string& type, const std::string& partition = {}) const;
};

// Nothing if a part of the queue is private.
std::optional<QueuedGpus> count_queued(const Queue& queue,
                                       const std::function<bool(const QueuedJob&)>& counts);

}  // namespace gpu_report
