// What holds of NVIDIA's cards whichever tool reads them.
#pragma once

#include "reporter/gpu/mentions.h"
#include "reporter/gpu/nvidia/nvml_api.h"
#include "reporter/model/cluster.h"
#include "reporter/model/superchips.h"

namespace gpu_report {

// AMD's begin alike, and have no further dashes.
inline bool is_nvidias_uuid(std::string_view uuid) {
    return uuid.starts_with("MIG-") || (uuid.starts_with("GPU-") && uuid.rfind('-') > 3);
}

// The memory of these is a NUMA node, which keeps the pages of a process that has ended. So what the driver
// calls used is too much. queue.sh has the same names.
inline bool keeps_freed_memory(std::string_view model) {
    return is_superchip(model);
}

// From NVML's bits for what holds the clocks down.
inline void take_clock_reasons(Reading& reading, unsigned long long reasons) {
    reading.is_hot = (reasons & nvml::k_heat_reasons) != 0;
    reading.is_power_braked = (reasons & nvml::k_power_brake_reason) != 0;
    reading.is_power_capped = (reasons & nvml::k_power_cap_reason) != 0;
    reading.is_throttled =
        reading.is_hot || reading.is_power_braked || (reasons & nvml::k_hardware_reason) != 0;
}

}  // namespace gpu_report
