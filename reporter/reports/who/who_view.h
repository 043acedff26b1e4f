#pragma once

#include "reporter/accounting/jobs/gpu_holders.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

// `subject` is the GPU as the user named it.
std::string who_text(const std::vector<GpuHolder>& holders, const std::string& subject, Window window,
                     const TimeZone& zone, const Style& style);
Json who_json(const std::vector<GpuHolder>& holders, Window window, const TimeZone& zone);
std::string who_csv(const std::vector<GpuHolder>& holders, const TimeZone& zone);

}  // namespace gpu_report
