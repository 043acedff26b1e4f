#pragma once

#include "reporter/render/style.h"
#include "reporter/scheduler/pending/pending.h"

namespace gpu_report {

// A row for each, with sentences under it.
std::string pending_table(const std::vector<PendingJob>& rows, bool with_cluster, const TimeZone& zone,
                          const Style& style);
std::string pending_in_full(const PendingJob& row, const TimeZone& zone, const Style& style);
Json pending_json(const std::vector<PendingJob>& rows, const TimeZone& zone);
std::string pending_csv(const std::vector<PendingJob>& rows, const TimeZone& zone);

}  // namespace gpu_report
