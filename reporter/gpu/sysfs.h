// Cards that the kernel describes below /sys/class/drm.
#pragma once

#include "reporter/gpu/vendor.h"

namespace gpu_report {

class SysfsCard {
public:
    // `maker` is a PCI id, such as 0x1002.
    static std::vector<SysfsCard> all_of(std::string_view maker);
    // By its bus id or its device file, or else as the node's only one.
    static std::optional<SysfsCard> find(const WantedGpu& wanted, std::string_view maker);

    std::string text(const std::string& file) const;
    std::string bytes(const std::string& file) const;
    std::optional<double> number(const std::string& file, double scale = 1) const;
    // With its power, its limit, its energy and its temperature, as far as its sensors tell them.
    GpuSample read_sensors() const;

    bool operator==(const SysfsCard&) const = default;

private:
    explicit SysfsCard(const std::string& name);

    std::string m_directory;
};

}  // namespace gpu_report
