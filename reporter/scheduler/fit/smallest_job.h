// Tries nodes with the smallest job, in each way that the caller can submit one.
#pragma once

#include "reporter/scheduler/fit/free.h"

namespace gpu_report {

// Fills in all but the GPUs of the report's nodes, and returns how many are free on each.
std::vector<GpusByType> try_smallest_job(Scheduler& scheduler, const JobRequest& request, FreeReport& report);

}  // namespace gpu_report
