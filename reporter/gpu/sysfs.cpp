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

SysfsCard::SysfsCard(const std::string& name) : m_directory(k_drm + name + "/device/") {}

std::vector<SysfsCard> SysfsCard::all_of(std::string_view maker) {
    std::vector<SysfsCard> cards;
    for (const std::string& name : names_in_directory(k_drm)) {
        if (name.starts_with("renderD") && SysfsCard(name).text("vendor") == maker) {
            cards.push_back(SysfsCard(name));
        }
    }
    return cards;
}

std::optional<SysfsCard> SysfsCard::find(const WantedGpu& wanted, std::string_view maker) {
    const std::vector<SysfsCard> cards = all_of(maker);
    const std::string bus_id = plain_bus_id(wanted.gpu.bus_id);
    for (const SysfsCard& card : cards) {
        if (!bus_id.empty() && card.text("uevent").find("PCI_SLOT_NAME=" + bus_id) != std::string::npos) {
            return card;
        }
    }
    if (wanted.file.starts_with("renderD") || wanted.file.starts_with("card")) {
        const SysfsCard card(wanted.file);
        return card.text("vendor") == maker ? std::optional(card) : std::nullopt;
    }
    // One card may be the graphics of a processor, beside a GPU of another make.
    return wanted.file.empty() && bus_id.empty() && wanted.gpu.uuid.empty() && cards.size() == 1 &&
                   wanted.gpus_on_node == 1 && !path_exists("/proc/driver/nvidia")
               ? std::optional(cards.front())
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
        // Each tile of an Intel Max has its own, beside the card's.
        if (text("hwmon/" + sensors + "/name").starts_with("i915_gt")) {
            continue;
        }
        const auto take = [&](std::optional<double>& value, std::initializer_list<const char*> files,
                              double scale) {
            for (const char* file : files) {
                value = value ? value : number("hwmon/" + sensors + "/" + file, scale);
            }
        };
        take(sample.reading.power_watts, {"power1_average", "power1_input"}, 1e-6);
        take(sample.reading.power_limit_watts, {"power1_cap", "power1_max"}, 1e-6);
        take(sample.energy_joules, {"energy1_input", "energy2_input"}, 1e-6);
        // An MI300 has only the second, that of its hottest spot.
        take(sample.reading.temperature, {"temp1_input", "temp2_input"}, 1e-3);
    }
    return sample;
}

}  // namespace gpu_report
