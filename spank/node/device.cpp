#include "spank/node/device.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report::spank {
namespace {

// None if there is no such directory.
std::vector<std::string> numbered(const std::string& path, std::string_view prefix) {
    const Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    std::vector<std::string> names =
        directory ? list_directory(directory.get(), path) : std::vector<std::string>{};
    std::erase_if(names, [&](const std::string& name) {
        return !prefix.empty() &&
               (!name.starts_with(prefix) || !parse_number<unsigned>(name.substr(prefix.size())));
    });
    if (!prefix.empty()) {
        std::ranges::sort(names, natural_less);
    }
    return names;
}

std::string text_of(const std::string& path) {
    return std::string(trim(read_file(path, 65536).value_or("")));
}

// The rest of the line that begins with the key.
std::string value_in(std::string_view text, std::string_view key) {
    for (const std::string_view line : split(text, "\n")) {
        if (line.starts_with(key)) {
            return std::string(trim(line.substr(key.size())));
        }
    }
    return {};
}

void add_instances(const Device& card, const std::string& path, std::vector<Device>& devices) {
    for (const std::string& instance : numbered(path, "gi")) {
        for (const std::string& compute : numbered(path + "/" + instance, "ci")) {
            Device& part = devices.emplace_back(card);
            part.is_part = true;
            part.uuid = "MIG-" + card.uuid + "/" + instance.substr(2) + "/" + compute.substr(2);
        }
    }
}

// All but the first partition of an AMD card are devices on no bus. Only KFD tells their card.
void add_partitions(const std::string& classes, std::vector<Device>& devices) {
    const std::string nodes = classes + "/kfd/kfd/topology/nodes/";
    for (const std::string& node : numbered(nodes, "")) {
        const std::string facts = text_of(nodes + node + "/properties");
        const auto number = [&](std::string_view key) {
            return parse_number<unsigned>(value_in(facts, key)).value_or(0);
        };
        const unsigned place = number("location_id ");
        std::array<char, 32> bus_id{};
        (void)std::snprintf(bus_id.data(), bus_id.size(), "%04x:%02x:%02x.0", number("domain "),
                            place >> 8U & 0xFFU, place >> 3U & 0x1FU);
        const std::string file = "renderD" + value_in(facts, "drm_render_minor ");
        const auto card = std::ranges::find(devices, bus_id.data(), &Device::bus_id);
        if (card != devices.end() && card->maker == Device::Maker::amd &&
            std::ranges::count(devices, file, &Device::file) == 0) {
            card->is_part = true;
            Device part = *card;
            part.file = file;
            part.card_file.clear();
            devices.push_back(std::move(part));
        }
    }
}

}  // namespace

std::vector<Device> nvidia_devices(const std::string& directory) {
    std::vector<Device> devices;
    for (const std::string& bus_id : numbered(directory, "")) {
        const std::string facts = text_of(directory + "/" + bus_id + "/information");
        const std::string minor = value_in(facts, "Device Minor:");
        const std::string uuid = value_in(facts, "GPU UUID:");
        const Device card{Device::Maker::nvidia, minor.empty() ? "" : "nvidia" + minor, bus_id,
                          uuid.find('?') == std::string::npos ? uuid : "", value_in(facts, "Model:")};
        if (value_in(facts, "GPU Excluded:") == "Yes") {
            continue;
        }
        const size_t before = devices.size();
        add_instances(card, directory + "/../capabilities/gpu" + minor + "/mig", devices);
        if (devices.size() == before) {
            devices.push_back(card);
        }
    }
    return devices;
}

std::vector<Device> drm_devices(const std::string& classes) {
    std::vector<Device> devices;
    for (const std::string& file : numbered(classes + "/drm", "renderD")) {
        const std::string card = classes + "/drm/" + file + "/device/";
        const std::string maker = text_of(card + "vendor");
        if (maker != "0x1002" && maker != "0x8086") {
            continue;
        }
        const std::string id = text_of(card + "unique_id");
        const std::string partitioning = text_of(card + "current_compute_partition");
        const std::vector<std::string> card_files = numbered(card + "drm", "card");
        devices.push_back({maker == "0x1002" ? Device::Maker::amd : Device::Maker::intel, file,
                           value_in(text_of(card + "uevent"), "PCI_SLOT_NAME="),
                           id.find_first_not_of('0') == std::string::npos ? "" : "GPU-" + id, "",
                           !partitioning.empty() && partitioning != "SPX",
                           card_files.empty() ? "" : card_files.front()});
    }
    add_partitions(classes, devices);
    std::ranges::sort(devices, [](const Device& a, const Device& b) {
        return a.bus_id != b.bus_id ? a.bus_id < b.bus_id : natural_less(a.file, b.file);
    });
    return devices;
}

}  // namespace gpu_report::spank
