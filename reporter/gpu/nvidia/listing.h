#pragma once

#include "reporter/gpu/vendor.h"

namespace gpu_report {

ToolListing list_with_smi(std::chrono::milliseconds limit);

}  // namespace gpu_report
