// Which GPUs this machine has, by its drivers, by the vendors' tools and by Slurm.
#pragma once

#include "reporter/doctor/gpu_checks.h"

namespace gpu_report {

// As long as the sampler waits for a driver to start.
constexpr std::chrono::minutes k_tool_limit{3};

// The GPUs have no readings of the sampler yet.
GpuExamination take_inventory(const std::string& node, const spank::Options& plugin);

}  // namespace gpu_report
