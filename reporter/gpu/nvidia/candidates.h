// Which of the exporter's devices each of Slurm's GPUs can be. The order of neither list proves anything.
#pragma once

#include <vector>

#include "reporter/gpu/nvidia/dcgm.h"

namespace gpu_report {

using DeviceList = std::vector<const DcgmDevice*>;

// A list for each GPU, by its UUID or bus id, its MIG profile, and what the other GPUs leave. All are empty
// if the devices cannot be these GPUs.
std::vector<DeviceList> candidates_for(const std::vector<Gpu>& gpus, const DeviceList& devices);

}  // namespace gpu_report
