#include "reporter/ledger/index/device_table.h"

#include "spank/base/short_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string_view take_field(std::string_view& text) {
    const std::string_view field = text.substr(0, text.find('\0'));
    text.remove_prefix(field.size() + 1);
    return field;
}

}  // namespace

DeviceTable::DeviceTable(std::string bytes) {
    for (std::string_view rest = m_texts.emplace_back(std::move(bytes)); !rest.empty();) {
        take_device(rest);
    }
}

void DeviceTable::take_device(std::string_view& text) {
    Device& device = m_devices.emplace_back(Device{text});
    for (std::string_view* field : {&device.uuid, &device.type, &device.bus_id, &device.node}) {
        *field = take_field(text);
    }
    device.description.remove_suffix(text.size());
}

void DeviceTable::describe(const std::string& node, const HeldGpu& gpu, std::string& description) {
    description.clear();
    for (const std::string* field : {&gpu.uuid, &gpu.type, &gpu.bus_id, &node}) {
        description.append(field->c_str()).push_back('\0');
    }
}

uint32_t DeviceTable::number_of(const std::string& description) {
    const std::lock_guard lock(m_mutex);
    for (size_t number = m_numbers.size(); number < m_devices.size(); ++number) {
        m_numbers.emplace(m_devices[number].description, static_cast<uint32_t>(number));
    }
    if (const auto known = m_numbers.find(description); known != m_numbers.end()) {
        return known->second;
    }
    std::string_view text = m_texts.emplace_back(description);
    take_device(text);
    return static_cast<uint32_t>(m_devices.size() - 1);
}

void DeviceTable::fill(uint32_t number, HeldGpu& gpu) const {
    const Device& device = m_devices.at(number);
    assign_short(device.uuid, gpu.uuid);
    assign_short(device.type, gpu.type);
    assign_short(device.bus_id, gpu.bus_id);
}

std::vector<std::string> DeviceTable::nodes_with(std::string_view uuid) const {
    std::vector<std::string> nodes;
    for (const Device& device : m_devices) {
        if (equals_ignoring_case(device.uuid, uuid)) {
            nodes.emplace_back(device.node);
        }
    }
    return nodes;
}

std::string DeviceTable::bytes() const {
    std::string all;
    for (const std::string& text : m_texts) {
        all += text;
    }
    return all;
}

}  // namespace gpu_report
