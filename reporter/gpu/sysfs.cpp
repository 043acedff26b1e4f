#include "reporter/gpu/sysfs.h"

#include "reporter/util/file_system.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_drm = "/sys/class/drm/";

std::string sysfs_value(const std::string& path) {
    return std::string(trim(read_file(path, 65536).value_or("")));
}

}  // namespace

std::optional<SysfsCard> SysfsCard::find(const WantedGpu& wanted, std::string_view maker) {
    const auto is_makers = [&](const std::string& name) {
        return sysfs_value(k_drm + name + "/device/vendor") == maker;
    };
    const std::string file = wanted.file.substr(wanted.file.rfind('/') + 1);
    if (file.starts_with("renderD") || file.starts_with("card")) {
        return is_makers(file) ? std::optional(SysfsCard(k_drm + file + "/device/")) : std::nullopt;
    }
    std::vector<std::string> cards = file.empty() ? names_in_directory(k_drm) : std::vector<std::string>{};
    std::erase_if(cards,
                  [&](const std::string& name) { return !name.starts_with("renderD") || !is_makers(name); });
    // One card may be the graphics of a processor, beside a GPU of another make.
    return cards.size() == 1 && wanted.gpus_on_node == 1 && !path_exists("/proc/driver/nvidia")
               ? std::optional(SysfsCard(k_drm + cards.front() + "/device/"))
               : std::nullopt;
}

std::string SysfsCard::text(const std::string& file) const {
    return sysfs_value(m_directory + file);
}

std::string SysfsCard::bytes(const std::string& file) const {
    return read_file(m_directory + file, 1 << 16).value_or("");
}

std::optional<double> SysfsCard::number(const std::string& file, double scale) const {
    const auto value = parse_number<uint64_t>(text(file));
    return value ? std::optional(static_cast<double>(*value) * scale) : std::nullopt;
}

GpuSample SysfsCard::read_sensors() const {
    GpuSample sample;
    for (const std::string& sensors : names_in_directory(m_directory + "hwmon")) {
        const auto take = [&](std::optional<double>& value, std::initializer_list<const char*> files,
                              double scale) {
            for (const char* file : files) {
                value = value ? value : number("hwmon/" + sensors + "/" + file, scale);
            }
        };
        take(sample.reading.power_watts, {"power1_average", "power1_input"}, 1e-6);
        take(sample.energy_joules, {"energy1_input", "energy2_input"}, 1e-6);
        take(sample.reading.temperature, {"temp1_input", "temp2_input"}, 1e-3);
    }
    return sample;
}

}  // namespace gpu_report
