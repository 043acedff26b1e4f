// NVSwitch and its Fabric Manager, without which CUDA does not start on an HGX board.
#pragma once

#include "reporter/gpu/vendor.h"

namespace gpu_report {

constexpr std::string_view k_fabric_fields = "uuid,fabric.state,fabric.status";

void inspect_fabric(const Sections& sections, const LogRules& rules, Inspection& found);

}  // namespace gpu_report
