#include "reporter/sources/telemetry/dcgm.h"

#include <algorithm>
#include <array>

#include "spank/record/text.h"

namespace gpu_report {
namespace {

struct Metric {
    std::string_view name;
    std::optional<double> DcgmDevice::*value;
    double most;  // anything larger is one of DCGM's marks for "no value"
};

constexpr std::array<Metric, 5> k_metrics = {
    {{"DCGM_FI_DEV_GPU_UTIL", &DcgmDevice::utilisation, 100},
     {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", &DcgmDevice::engine_active, 1},
     {"DCGM_FI_DEV_FB_USED", &DcgmDevice::used_mib, 1e8},
     {"DCGM_FI_DEV_FB_FREE", &DcgmDevice::free_mib, 1e8},
     {"DCGM_FI_DEV_FB_RESERVED", &DcgmDevice::reserved_mib, 1e8}}};

// The exporter does not escape values, so one ends at the next quote that a comma or the end follows.
std::string_view label_in(std::string_view labels, std::string_view name) {
    while (!labels.empty()) {
        const size_t open = labels.find("=\"");
        if (open == std::string_view::npos) {
            break;
        }
        const size_t close = std::min(labels.find("\",", open + 2), labels.rfind('"'));
        if (trim(labels.substr(0, open)) == name) {
            return labels.substr(open + 2, close - std::min(close, open + 2));
        }
        labels.remove_prefix(std::min(close + 2, labels.size()));
    }
    return {};
}

// /proc has four digits for the PCI domain, and NVIDIA's tools eight.
bool is_same_bus(std::string_view a, std::string_view b) {
    constexpr size_t k_length = 12;
    return a.size() >= k_length && b.size() >= k_length &&
           equals_ignoring_case(a.substr(a.size() - k_length), b.substr(b.size() - k_length));
}

}  // namespace

Reading DcgmDevice::reading() const {
    Reading result;
    // MIG instances have no GPU_UTIL.
    result.utilisation = utilisation     ? utilisation
                         : engine_active ? std::optional(*engine_active * 100)
                                         : std::nullopt;
    result.memory_used_mib = used_mib;
    if (used_mib && free_mib) {
        result.memory_total_mib = *used_mib + *free_mib + reserved_mib.value_or(0);
    }
    return result;
}

std::string dcgm_selector() {
    std::vector<std::string> names;
    for (const Metric& metric : k_metrics) {
        names.emplace_back(metric.name);
    }
    return "{__name__=~\"" + join(names, "|") + "\"}";
}

void add_sample(DcgmDevices& devices, std::string_view metric, const SeriesLabels& labels,
                std::string_view value) {
    const auto* const known = std::ranges::find(k_metrics, metric, &Metric::name);
    const auto gpu = known == k_metrics.end() ? std::nullopt : parse_number<int>(labels("gpu"));
    if (!gpu) {
        return;
    }
    // With job mapping, a series comes once for each job; the copies are alike.
    DcgmDevice& device = devices[{*gpu, parse_number<int>(labels("GPU_I_ID")).value_or(-1)}];
    if (device.uuid.empty()) {
        device.uuid = labels("UUID").empty() ? labels("uuid") : labels("UUID");
        device.bus_id = labels("pci_bus_id");
        device.profile = labels("GPU_I_PROFILE");
    }
    if (const auto number = parse_number<double>(value); number >= 0.0 && number <= known->most) {
        device.*known->value = number;
    }
}

void add_line(DcgmDevices& devices, std::string_view line) {
    const size_t open = line.find('{');
    const size_t close = line.rfind('}');
    if (open < close && close != std::string_view::npos) {
        const std::string_view labels = line.substr(open + 1, close - open - 1);
        const std::string_view rest = trim(line.substr(close + 1));
        add_sample(
            devices, line.substr(0, open), [&](std::string_view name) { return label_in(labels, name); },
            rest.substr(0, rest.find(' ')));
    }
}

void match_readings(Node& node, const DcgmDevices& devices) {
    std::vector<const DcgmDevice*> in_order;
    for (const auto& [key, device] : devices) {
        in_order.push_back(&device);
    }
    bool positions_agree = in_order.size() == node.gpus.size();
    std::vector<size_t> unnamed;
    for (size_t i = 0; i < node.gpus.size(); ++i) {
        Gpu& gpu = node.gpus[i];
        const auto same = std::ranges::find_if(in_order, [&](const DcgmDevice* device) {
            const bool both_have_uuids = !gpu.uuid.empty() && !device->uuid.empty();
            return device->profile.empty() && (both_have_uuids ? equals_ignoring_case(gpu.uuid, device->uuid)
                                                               : is_same_bus(gpu.bus_id, device->bus_id));
        });
        if (same != in_order.end()) {
            gpu.reading = (*same)->reading();
            positions_agree = positions_agree && static_cast<size_t>(same - in_order.begin()) == i;
        } else if (gpu.uuid.starts_with("GPU-")) {
            // Another card has taken its place, or this is another node's exporter.
            positions_agree = false;
        } else {
            unnamed.push_back(i);
            positions_agree =
                positions_agree && gpu.index && gpu.type.find(in_order[i]->profile) != std::string::npos;
        }
    }
    for (const size_t i : positions_agree ? unnamed : std::vector<size_t>{}) {
        node.gpus[i].reading = in_order[i]->reading();
        node.gpus[i].reading.by_position = true;
    }
}

}  // namespace gpu_report
