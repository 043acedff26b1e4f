#pragma once

#include "reporter/accounting/jobs/jobs.h"
#include "reporter/render/style.h"
#include "reporter/scheduler/pending/pending.h"

namespace gpu_report {

// A line for each of a user's running and waiting jobs, which begins with its id.
std::string active_text(const std::vector<RunUsage>& running, const std::vector<PendingJob>& pending,
                        Time now, const Style& style);

}  // namespace gpu_report
