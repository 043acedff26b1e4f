// Cards that the kernel describes below /sys/class/drm.
#pragma once

#include "reporter/gpu/vendor.h"

namespace gpu_report {

class SysfsCard {
public:
    // By its device file, or else as the node's only one. `maker` is a PCI id, such as
    // 0x1002.
    static std::optional<SysfsCard> find(const WantedGpu& wanted, std::string_view maker);

    std::string text(const std::string& file) const;
    std::string bytes(const std::string& file) const;
    std::optional<double> number(const std::string& file, double scale = 1) const;
    // With its power, energy and temperature, as far as its sensors tell them.
    GpuSample read_sensors() const;

private:
    explicit SysfsCard(std::string directory) : m_directory(std::move(directory)) {}

    std::string m_directory;
};

}  // namespace gpu_report
