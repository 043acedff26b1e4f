// Small changes with which pending jobs would start now.
#pragma once

#include "reporter/scheduler/pending/pending.h"

namespace gpu_report {

// The rows must be of one cluster. Where a fit request would be in doubt, a job gets none.
void add_suggestions(std::vector<PendingJob>& rows, Scheduler& scheduler, const PendingRequest& request);

}  // namespace gpu_report
