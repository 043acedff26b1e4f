#pragma once

#include "reporter/accounting/usage/usage.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

// `streamed_jobs` is their table, if the report does not hold them.
std::string usage_text(const UsageReport& report, const std::string& streamed_jobs, const Style& style);
Json usage_json(const UsageReport& report);
// The report's jobs if it has them, else its rows.
std::string usage_csv(const UsageReport& report);

}  // namespace gpu_report
