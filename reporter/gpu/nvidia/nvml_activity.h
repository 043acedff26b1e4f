// NVML's GPM counters, which only cards from Hopper on have.
#pragma once

#include <span>

#include "reporter/gpu/nvidia/nvml_library.h"
#include "reporter/model/cluster.h"

namespace gpu_report {

class ActivityCounters {
public:
    // Sets the activity since the call before, and of a MIG instance also its utilisation. `card` is the
    // instance's, or else `device` itself.
    void read(const NvmlLibrary& library, nvml::nvmlDevice_t device, nvml::nvmlDevice_t card,
              bool is_instance, Reading& reading);
    bool are_supported() const { return m_has_earlier; }

private:
    std::vector<std::optional<double>> percents(const NvmlLibrary& library, std::span<const unsigned> ids);

    std::array<nvml::nvmlGpmSample_t, 2> m_samples{};  // the earlier first
    bool m_has_earlier = false;
    std::unique_ptr<nvml::nvmlGpmMetricsGet_t> m_request;
};

}  // namespace gpu_report
