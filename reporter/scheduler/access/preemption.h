// Which jobs give way to which.
#pragma once

#include "reporter/scheduler/access/access.h"

namespace gpu_report {

// Whether the running job would be cancelled or requeued to make room.
bool can_preempt(const Submission& job, const Job& running, const Cluster& cluster);

// Whether some other job could take the GPUs of this one, once it runs.
bool can_be_preempted(const Submission& job, const Cluster& cluster);

// Slurm tries a job before those that it can preempt. So the higher this is, the sooner.
int64_t preemption_rank(std::string_view qos, const Cluster& cluster);

}  // namespace gpu_report
