#pragma once

#include "reporter/accounting/waits/waits.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

std::string waits_text(const WaitsReport& report, const TimeZone& zone, const Style& style);
Json waits_json(const WaitsReport& report, const TimeZone& zone);
std::string waits_csv(const WaitsReport& report, const TimeZone& zone);

}  // namespace gpu_report
