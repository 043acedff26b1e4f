#include "reporter/doctor/gpu_inventory.h"

#include "reporter/config/slurm_files.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/subprocess.h"
#include "spank/node/driver.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Level = Diagnostic::Level;

const GpuVendor* vendor_of(const spank::Device& device) {
    constexpr std::array k_keys{"nvidia", "amd", "intel"};
    return *std::ranges::find(gpu_vendors(), k_keys.at(static_cast<size_t>(device.maker)),
                              [](const GpuVendor* vendor) { return vendor->names().key; });
}

void add_drivers_devices(const spank::DriverPaths& paths, std::vector<ExaminedGpu>& gpus) {
    std::vector<spank::Device> devices = spank::nvidia_devices(paths.nvidia);
    std::ranges::move(spank::drm_devices(paths.classes), std::back_inserter(devices));
    for (const spank::Device& device : devices) {
        // That is the graphics inside Intel's processors.
        if (device.maker != spank::Device::Maker::intel || device.bus_id != "0000:00:02.0") {
            gpus.push_back(
                {vendor_of(device), {0, "", device.uuid, device.bus_id}, device.file, device.model});
        }
    }
}

// The driver's files name a MIG instance otherwise than the tool does, so those of a card are paired in turn.
void add_tools_cards(const GpuVendor& vendor, GpuExamination& found) {
    const std::string& tool = vendor.names().listing_tool;
    const bool has_cards = std::ranges::count(found.gpus, &vendor, &ExaminedGpu::vendor) > 0;
    if (!is_on_path(tool)) {
        if (has_cards) {
            found.of_machine.push_back({Level::skipped, "no_tool_to_compare_with"_msg(tool)});
        }
        return;
    }
    const ToolListing listing = vendor.list_cards(k_tool_limit);
    // Sites put a vendor's tool on nodes that have no GPUs too.
    if (!listing.complaint.empty() && (has_cards || !listing.cards.empty())) {
        found.of_machine.push_back(
            {Level::problem, joined({"fails"_msg(tool), listing.complaint}, ": "), "fix_driver"_msg});
    }
    for (const ToolListing::Card& card : listing.cards) {
        auto gpu = std::ranges::find_if(found.gpus, [&](const ExaminedGpu& known) {
            return known.vendor == &vendor && !known.by_tool &&
                   plain_bus_id(known.names.bus_id) == card.name.bus_id;
        });
        if (gpu == found.gpus.end()) {
            gpu = found.gpus.insert(gpu, {&vendor, {0, "", card.name.uuid, card.name.bus_id + ".0"}});
        }
        gpu->by_tool = card;
        gpu->model = card.model.empty() ? gpu->model : card.model;
        gpu->driver = listing.driver;
    }
    for (ExaminedGpu& gpu : found.gpus) {
        if (gpu.vendor == &vendor && !gpu.by_tool && listing.complaint.empty()) {
            gpu.result = {Level::problem, "tool_does_not_list_it"_msg(tool), "fix_driver"_msg};
        }
    }
}

// Slurm's own default is built into it.
std::string slurm_plugin_dirs() {
    const CommandResult answer =
        run_command({{"scontrol", "show", "config"}, {}, {}, {}}, std::chrono::seconds(10));
    for (const std::string_view line : split(answer.output, "\n")) {
        if (line.starts_with("PluginDir ")) {
            return std::string(trim(line.substr(line.find('=') + 1)));
        }
    }
    return conf_setting(read_conf_lines(slurm_conf_path()), "PluginDir");
}

// With the plugin's own code.
void add_slurm_indices(const spank::Layout& layout, spank::DriverPaths paths, GpuExamination& found) {
    std::vector<HeldGpu> slurms(layout.gpu_count());
    for (int index = 0; HeldGpu & gpu : slurms) {
        gpu.index = index++;
    }
    paths.slurm_plugins = layout.autodetect().empty() ? "" : slurm_plugin_dirs();
    spank::identify_gpus(slurms, layout, paths);
    std::vector<int> unknown;
    for (const HeldGpu& own : slurms) {
        const auto gpu = std::ranges::find_if(found.gpus, [&](const ExaminedGpu& other) {
            return !other.slurm_index && other.names.bus_id == own.bus_id && other.names.uuid == own.uuid;
        });
        if (own.bus_id.empty() || gpu == found.gpus.end()) {
            unknown.push_back(own.index);
        } else {
            gpu->slurm_index = own.index;
        }
    }
    if (!unknown.empty()) {
        found.of_machine.push_back(
            {Level::problem,
             "slurm_gpus_match_no_card"_msg(format_indices(unknown), slurms.size(), found.gpus.size()),
             "fix_gres_files"_msg});
    }
}

}  // namespace

GpuExamination take_inventory(const std::string& node, const spank::Options& plugin) {
    const spank::Layout layout = spank::Layout::read(slurm_conf_path(), node);
    // The plugin's line is about GPU nodes, and this may be a login node.
    const spank::DriverPaths paths =
        layout.gpu_count() > 0 ? spank::DriverPaths{plugin.driver_dir} : spank::DriverPaths{};
    GpuExamination found;
    add_drivers_devices(paths, found.gpus);
    for (const GpuVendor* vendor : gpu_vendors()) {
        add_tools_cards(*vendor, found);
    }
    if (layout.gpu_count() > 0) {
        add_slurm_indices(layout, paths, found);
    } else if (!found.gpus.empty() && can_read(slurm_conf_path())) {
        found.of_machine.push_back({Level::skipped, "slurm_conf_gives_node_no_gpus"_msg(quote(node))});
    }
    return found;
}

}  // namespace gpu_report
