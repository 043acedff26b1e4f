#include "reporter/gpu/nvidia/dcgm.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "reporter/gpu/nvidia/candidates.h"
#include "reporter/gpu/nvidia/traits.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

struct Metric {
    std::string name;
    std::optional<double> DcgmDevice::*value;
    double most;       // after scaling; anything larger is one of DCGM's marks for "no value"
    double scale = 1;  // to percent or MiB
};

constexpr double k_mib_per_byte = 1.0 / (1 << 20);

// dcgm-exporter 4.9 has the names that end in a unit, and keeps the others where a site's list asks for them.
std::vector<Metric> list_dcgm_metrics() {
    std::vector<Metric> metrics{
        {"DCGM_FI_DEV_GPU_UTIL", &DcgmDevice::utilisation, 100},
        {"DCGM_FI_DEV_GPU_UTIL_RATIO", &DcgmDevice::utilisation, 100, 100},
        {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", &DcgmDevice::engine_active, 100, 100},
        {"DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", &DcgmDevice::engine_active, 100, 100},
        {"DCGM_FI_DEV_ENC_UTIL", &DcgmDevice::video, 100},
        {"DCGM_FI_DEV_ENC_UTIL_RATIO", &DcgmDevice::video, 100, 100},
        {"DCGM_FI_DEV_DEC_UTIL", &DcgmDevice::video, 100},
        {"DCGM_FI_DEV_DEC_UTIL_RATIO", &DcgmDevice::video, 100, 100},
        {"DCGM_FI_DEV_FB_USED", &DcgmDevice::used_mib, 1e8},
        {"DCGM_FI_DEV_FB_USED_BYTES", &DcgmDevice::used_mib, 1e8, k_mib_per_byte},
        {"DCGM_FI_DEV_FB_FREE", &DcgmDevice::free_mib, 1e8},
        {"DCGM_FI_DEV_FB_FREE_BYTES", &DcgmDevice::free_mib, 1e8, k_mib_per_byte},
        {"DCGM_FI_DEV_FB_RESERVED", &DcgmDevice::reserved_mib, 1e8},
        {"DCGM_FI_DEV_FB_RESERVED_BYTES", &DcgmDevice::reserved_mib, 1e8, k_mib_per_byte},
        {"DCGM_FI_DEV_FB_TOTAL", &DcgmDevice::total_mib, 1e8},
        {"DCGM_FI_DEV_FB_CAPACITY_BYTES", &DcgmDevice::total_mib, 1e8, k_mib_per_byte},
        {"DCGM_FI_PROF_SM_ACTIVE", &DcgmDevice::sm_active, 100, 100},
        {"DCGM_FI_PROF_SM_UTIL_RATIO", &DcgmDevice::sm_active, 100, 100},
        {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", &DcgmDevice::tensor_active, 100, 100},
        {"DCGM_FI_PROF_TENSOR_UTIL_RATIO", &DcgmDevice::tensor_active, 100, 100},
        {"DCGM_FI_PROF_DRAM_ACTIVE", &DcgmDevice::memory_active, 100, 100},
        {"DCGM_FI_PROF_DRAM_UTIL_RATIO", &DcgmDevice::memory_active, 100, 100},
        {"DCGM_FI_DEV_POWER_USAGE", &DcgmDevice::watts, 3000},
        {"DCGM_FI_DEV_BOARD_POWER_WATTS", &DcgmDevice::watts, 3000},
        {"DCGM_FI_DEV_ENFORCED_POWER_LIMIT", &DcgmDevice::limit_watts, 3000},
        {"DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS", &DcgmDevice::limit_watts, 3000},
        {"DCGM_FI_DEV_POWER_MGMT_LIMIT", &DcgmDevice::set_limit_watts, 3000},
        {"DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS", &DcgmDevice::set_limit_watts, 3000},
        {"DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", &DcgmDevice::clock_reasons, 0xFFFF},
        {"DCGM_FI_DEV_CLOCKS_EVENT_REASONS", &DcgmDevice::clock_reasons, 0xFFFF}};
    for (const auto& [engine, count] : {std::pair("NVDEC", 8), {"NVJPG", 8}, {"NVOFA", 2}}) {
        for (int i = 0; i < count; ++i) {
            for (std::string name : {fmt::format("DCGM_FI_PROF_{}{}_ACTIVE", engine, i),
                                     fmt::format("DCGM_FI_PROF_{}_UTIL_{}_RATIO", engine, i)}) {
                metrics.push_back({std::move(name), &DcgmDevice::video_active, 100, 100});
            }
        }
    }
    std::ranges::sort(metrics, {}, &Metric::name);
    return metrics;
}

// In the order of their names.
const std::vector<Metric>& dcgm_metrics() {
    static const std::vector<Metric> metrics = list_dcgm_metrics();
    return metrics;
}

const Metric* find_metric(std::string_view name) {
    const auto found = std::ranges::lower_bound(dcgm_metrics(), name, std::less{}, &Metric::name);
    return found != dcgm_metrics().end() && found->name == name ? &*found : nullptr;
}

class DcgmReader : public SeriesReader {
public:
    void add(std::string_view metric, const SeriesLabels& labels, std::string_view value) override {
        add_sample(m_devices, metric, labels, value);
    }

    bool set_readings(Node& node) const override {
        match_readings(node, m_devices);
        return !m_devices.empty();
    }

private:
    DcgmDevices m_devices;
};

}  // namespace

Reading DcgmDevice::reading() const {
    Reading result;
    // Under MIG, GPU_UTIL is missing or is 0, however busy the instance is.
    result.utilisation = utilisation && !is_instance ? utilisation : engine_active;
    if (result.utilisation) {
        result.utilisation = std::max({result.utilisation, is_instance ? std::nullopt : video, video_active});
        result.lacks_video = is_instance && !video_active;
    }
    result.sm_activity = sm_active;
    result.tensor_activity = tensor_active;
    result.memory_activity = memory_active;
    // Each instance repeats the power of its card.
    if (!is_instance) {
        result.power_watts = watts;
        result.power_limit_watts = limit_watts ? limit_watts : set_limit_watts;
    }
    if (clock_reasons) {
        take_clock_reasons(result, static_cast<unsigned long long>(*clock_reasons));
    }
    result.memory_used_mib = keeps_freed_memory(model) ? std::nullopt : used_mib;
    result.memory_total_mib = total_mib;
    if (!total_mib && used_mib && free_mib) {
        result.memory_total_mib = *used_mib + *free_mib + reserved_mib.value_or(0);
    }
    return result;
}

Exporter dcgm_exporter() {
    std::vector<std::string> names;
    for (const Metric& metric : dcgm_metrics()) {
        names.emplace_back(metric.name);
    }
    return {"dcgm-exporter", "DCGM", names,
            "Hostname",      "UUID", [] { return std::make_unique<DcgmReader>(); }};
}

void add_sample(DcgmDevices& devices, std::string_view metric, const SeriesLabels& labels,
                std::string_view value) {
    const auto* const known = find_metric(metric);
    const auto gpu = known == nullptr ? std::nullopt : parse_number<int>(labels("gpu"));
    if (!gpu) {
        return;
    }
    // With job mapping, a series comes once for each job; the copies are alike.
    const auto instance = parse_number<int>(labels("GPU_I_ID"));
    DcgmDevice& device = devices[{*gpu, instance.value_or(-1)}];
    if (device.uuid.empty()) {
        device.uuid = labels("UUID").empty() ? labels("uuid") : labels("UUID");
        device.bus_id = labels("pci_bus_id");
        device.model = labels("modelName");
        device.profile = labels("GPU_I_PROFILE");
        device.is_instance = instance || !device.profile.empty();
    }
    if (const double number = parse_number<double>(value).value_or(-1) * known->scale;
        number >= 0 && number <= known->most) {
        // So that a ratio of 0.29 is 29%, and not 28.999999999999996%.
        device.*known->value = std::max(device.*known->value, std::optional(std::round(number * 1e4) / 1e4));
    }
}

bool DcgmDevice::is_on_card_of(const Gpu& gpu) const {
    if (gpu.uuid.starts_with("GPU-") && !uuid.empty()) {
        return equals_ignoring_case(gpu.uuid, uuid);
    }
    const std::string bus = plain_bus_id(bus_id);
    return !bus.empty() && bus == plain_bus_id(gpu.bus_id);
}

void match_readings(Node& node, const DcgmDevices& devices) {
    DeviceList offered;
    for (auto device = devices.begin(); device != devices.end(); ++device) {
        // A card that is split may have series of its own too, but Slurm hands out only its instances.
        const auto next = std::next(device);
        if (device->second.is_instance || next == devices.end() || next->first.first != device->first.first) {
            offered.push_back(&device->second);
        }
    }
    std::optional<std::vector<DeviceList>> candidates;
    for (size_t i = 0; i < node.gpus.size(); ++i) {
        Gpu& gpu = node.gpus[i];
        const auto same = std::ranges::find_if(offered, [&](const DcgmDevice* device) {
            const auto is_on_it = [&](const Gpu& other) { return device->is_on_card_of(other); };
            return !device->is_instance && is_on_it(gpu) && std::ranges::count_if(node.gpus, is_on_it) == 1;
        });
        if (same != offered.end()) {
            gpu.reading = (*same)->reading();
            continue;
        }
        if (!candidates) {
            candidates = candidates_for(node.gpus, offered);
        }
        const DeviceList& own = candidates.value()[i];
        const auto size_of = [](const DcgmDevice* device) { return device->reading().memory_total_mib; };
        if (own.size() == 1) {
            gpu.reading = own.front()->reading();
        } else if (!own.empty() &&
                   std::ranges::count(own, size_of(own.front()), size_of) == std::ssize(own)) {
            gpu.reading.memory_total_mib = size_of(own.front());
        }
    }
}

}  // namespace gpu_report
