// Jobs that only Slurm knows yet.
#pragma once

#include "reporter/model/cluster.h"

namespace gpu_report {

bool is_meant(const JobInfo& asked, const Job& job);

// Of a job that has nodes and a start.
Run run_of(const Job& job, const Cluster& cluster);

}  // namespace gpu_report
