// What the main call to squeue does not tell of pending jobs.
#pragma once

#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

// By job. Before Slurm 24.05, only squeue's short formats have them. These two throw SourceError.
std::map<JobId, std::string> read_excluded_nodes(SlurmClient& client);

// squeue drops an array's %N when it joins a requeued task with those that wait.
void add_array_throttles(SlurmClient& client, std::vector<Job>& jobs);

}  // namespace gpu_report
