#pragma once

#include "reporter/scheduler/fit/fit.h"

namespace gpu_report {

// A plain server has no partitions, limits or times: only what is free at this moment counts.
FitReport find_fit_on_host(const Cluster& host, const JobRequest& request);

}  // namespace gpu_report
