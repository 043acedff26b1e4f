#pragma once

#include "reporter/render/style.h"
#include "reporter/scheduler/allocation/allocation.h"
#include "spank/base/json.h"

namespace gpu_report {

std::string allocation_text(const AllocationReport& report, bool with_cluster, const Style& style);
Json allocation_json(const AllocationReport& report);
std::string allocation_csv(const AllocationReport& report);

}  // namespace gpu_report
