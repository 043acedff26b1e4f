#pragma once

#include "reporter/diagnosis/device_use.h"
#include "reporter/diagnosis/verdict.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

// The utilisation of each GPU over time. None if there is only one.
std::map<DevicePlace, std::string> gpu_plots(const Run& run, const Style& style);

// Empty if nothing was measured.
std::string verdict_text(const Run& run, const JobVerdict& verdict, const Style& style);
void add_verdict(Json& job, const Run& run, const JobVerdict& verdict, const TimeZone& zone);

}  // namespace gpu_report
