#pragma once

#include "reporter/diagnosis/failures.h"
#include "reporter/render/style.h"

namespace gpu_report {

std::string failures_text(const FailuresReport& report, const TimeZone& zone, const Style& style);
Json failures_json(const FailuresReport& report, const TimeZone& zone);
// A row for each group and cause.
std::string failures_csv(const FailuresReport& report);

}  // namespace gpu_report
