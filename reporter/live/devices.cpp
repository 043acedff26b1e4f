#include "reporter/live/devices.h"
#include "spank/base/text.h"

#include <algorithm>

namespace gpu_report {
namespace {

// Unless the record disagrees with Slurm, as it does when the node has changed since.
void lay_out_as(const std::vector<HeldGpu>& devices, Node& node) {
    std::vector<Gpu> gpus = node.gpus;
    for (const HeldGpu& device : devices) {
        auto gpu = std::ranges::find(gpus, device.index, &Gpu::index);
        gpu = gpu != gpus.end() ? gpu : std::ranges::find_if(gpus, [&](const Gpu& one) {
            return !one.index && one.type == device.type;
        });
        if (gpu == gpus.end() || gpu->type != device.type) {
            return;
        }
        gpu->index = device.index;
    }
    std::ranges::sort(gpus, {}, &Gpu::index);
    node.gpus = std::move(gpus);
    node.lacks_layout = false;
}

}  // namespace

void add_devices(const OpenRuns& runs, Cluster& cluster) {
    for (Node& node : cluster.nodes) {
        for (Gpu& gpu : runs.memory_mib.empty() ? std::span<Gpu>() : node.gpus) {
            if (const auto mib = runs.memory_mib.find({cluster.name, node.name, gpu.type});
                mib != runs.memory_mib.end()) {
                gpu.memory_mib = mib->second;
            }
        }
        const auto devices = runs.devices.find({cluster.name, node.name});
        if (devices == runs.devices.end() || devices->second.size() != node.gpus.size()) {
            continue;
        }
        if (node.lacks_layout) {
            lay_out_as(devices->second, node);
        }
        for (const HeldGpu& device : devices->second) {
            if (const auto gpu = std::ranges::find(node.gpus, device.index, &Gpu::index);
                gpu != node.gpus.end()) {
                gpu->uuid = device.uuid;
                gpu->bus_id = device.bus_id;
            }
        }
    }
}

std::string layouts_text(const Cluster& cluster) {
    std::string text;
    for (const Node& node : cluster.nodes) {
        const auto is_other = [&](const Gpu& gpu) { return gpu.type != node.gpus.front().type; };
        if (std::ranges::any_of(node.gpus, is_other) &&
            std::ranges::count(node.gpus, std::optional<int>(), &Gpu::index) == 0) {
            text += node.name;
            std::ranges::for_each(node.gpus, [&](const Gpu& gpu) { text += "\t" + gpu.type; });
            text += "\n";
        }
    }
    return text;
}

void add_layouts(std::string_view text, Cluster& cluster) {
    OpenRuns runs;
    for (const std::string_view line : split(text, "\n")) {
        const auto cells = split(line, "\t");
        std::vector<HeldGpu>& devices = runs.devices[{cluster.name, std::string(cells.front())}];
        for (const std::string_view type : std::span(cells).subspan(1)) {
            devices.push_back({static_cast<int>(devices.size()), std::string(type), {}, {}, 1.0});
        }
    }
    add_devices(runs, cluster);
}

}  // namespace gpu_report
