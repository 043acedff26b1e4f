#pragma once

#include "reporter/diagnosis/verdict.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

// Empty if nothing was measured.
std::string verdict_text(const Run& run, const JobVerdict& verdict, const Style& style);
void add_verdict(Json& job, const Run& run, const JobVerdict& verdict, const TimeZone& zone);

}  // namespace gpu_report
