#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

// Each GPU with a UUID that a job has held. A UUID does not compress, so stored records give its number here.
class DeviceTable {
public:
    explicit DeviceTable(std::string bytes = {});

    // A device as the table holds it.
    static void describe(const std::string& node, const HeldGpu& gpu, std::string& description);

    // Adds it if it is new. Threads may call this together, but not while one adds and another reads.
    uint32_t number_of(const std::string& description);

    // Sets the type, the UUID and the bus id.
    void fill(uint32_t number, HeldGpu& gpu) const;
    std::vector<std::string> nodes_with(std::string_view uuid) const;

    bool has_grown() const { return m_texts.size() > 1; }
    std::string bytes() const;

private:
    struct Device {
        std::string_view description;
        std::string_view uuid = {};
        std::string_view type = {};
        std::string_view bus_id = {};
        std::string_view node = {};
    };

    void take_device(std::string_view& text);

    std::deque<std::string> m_texts;  // what was stored, and then each addition
    std::vector<Device> m_devices;
    std::unordered_map<std::string_view, uint32_t> m_numbers;  // filled on first use
    std::mutex m_mutex;
};

}  // namespace gpu_report
