#include "spank/node/driver.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report::spank {
namespace {

using Devices = std::vector<Device>;

bool is_file_of(const std::string& path, const Device& device) {
    const std::string name = device_name(path);
    return !name.empty() && (name == device.file || name == device.card_file);
}

void sort_by_file(Devices& devices) {
    std::ranges::stable_sort(devices, natural_less, &Device::file);
}

// Empty if Slurm has none of that name.
std::string slurm_plugin(const DriverPaths& paths, const std::string& name) {
    for (const std::string_view directory : split(paths.slurm_plugins, ":")) {
        if (auto code = read_file(std::string(directory) + "/" + name)) {
            return std::move(*code);
        }
    }
    return {};
}

// AutoDetect=full tries nvml first, which needs Slurm's plugin for it and NVIDIA's library.
bool can_use_nvml(const DriverPaths& paths) {
    return !slurm_plugin(paths, "gpu_nvml.so").empty() && dlopen("libnvidia-ml.so.1", RTLD_LAZY) != nullptr;
}

// Of the library that Slurm loads; 0 if it is not known. This call touches no card and takes no lock.
unsigned rsmi_release() {
    struct Version {
        std::array<uint32_t, 3> numbers;
        const char* build;
    } version{};
    void* library = dlopen("librocm_smi64.so", RTLD_LAZY);
    const auto ask = reinterpret_cast<int (*)(Version*)>(
        library != nullptr ? dlsym(library, "rsmi_version_get") : nullptr);
    return ask != nullptr && ask(&version) == 0 ? version.numbers[0] : 0;
}

// Slurm takes a line whose Type is not part of the model's name for a device that it has not detected.
bool is_undetected(const Device& device, const Layout& layout) {
    std::string model = to_lower(device.model);
    std::ranges::replace(model, ' ', '_');
    return !model.empty() && model != "unknown" &&
           std::ranges::any_of(layout.named_files(), [&](const Layout::NamedFile& named) {
               return is_file_of(named.file, device) && model.find(to_lower(named.type)) == std::string::npos;
           });
}

// Slurm puts the cards in NVML's order, which is that of the bus. All else follows by device file.
Devices as_nvml_lists(const Devices& devices, const Layout& layout) {
    Devices cards;
    Devices others;
    for (const Device& device : devices) {
        (device.is_part || is_undetected(device, layout) ? others : cards).push_back(device);
    }
    sort_by_file(others);
    cards.insert(cards.end(), others.begin(), others.end());
    return cards;
}

// Older libraries of AMD and Intel go by the kernel's order, and newer ones by the bus.
Devices as_drm_libraries_list(Devices by_bus, const DriverPaths& paths) {
    Devices by_file = by_bus;
    sort_by_file(by_file);
    if (std::ranges::equal(by_bus, by_file, {}, &Device::file, &Device::file)) {
        return by_bus;
    }
    if (by_bus.front().maker == Device::Maker::intel) {
        const bool asks_for_bus_order =
            slurm_plugin(paths, "gpu_oneapi.so").find("ZE_ENABLE_PCI_ID_DEVICE_ORDER") != std::string::npos;
        return asks_for_bus_order ? by_bus : Devices{};
    }
    // The order changed in the course of release 6.
    const unsigned release = rsmi_release();
    const bool is_old = release > 0 && release < 6 && std::ranges::none_of(by_bus, &Device::is_part);
    return release >= 7 ? by_bus : is_old ? by_file : Devices{};
}

// gres.conf can leave some of what AutoDetect finds out. Only whole cards can be told that way.
void keep_those_in_use(Devices& devices, const Layout& layout) {
    const auto is_instance = [](const Device& device) { return device.uuid.starts_with("MIG-"); };
    const auto instances = static_cast<size_t>(std::ranges::count_if(devices, is_instance));
    if (devices.size() > layout.gpu_count() && instances == layout.mig_count() &&
        layout.named_files().size() + instances == layout.gpu_count()) {
        std::erase_if(devices, [&](const Device& device) {
            return !is_instance(device) &&
                   std::ranges::none_of(layout.named_files(), [&](const Layout::NamedFile& named) {
                       return is_file_of(named.file, device);
                   });
        });
    }
}

// By Slurm's index, or none if that order is not certain.
Devices as_detected(Devices devices, const Layout& layout, const DriverPaths& paths) {
    using enum Device::Maker;
    const std::string& method = layout.autodetect();
    const auto has = [&](Device::Maker maker) {
        return std::ranges::count(devices, maker, &Device::maker) > 0;
    };
    const bool is_any = method == "full";
    const Device::Maker maker = method == "rsmi" || (is_any && !has(nvidia) && has(amd)) ? amd
                                : method == "oneapi" || (is_any && !has(nvidia))         ? intel
                                                                                         : nvidia;
    std::erase_if(devices, [&](const Device& device) { return device.maker != maker; });
    keep_those_in_use(devices, layout);
    const bool has_parts = std::ranges::any_of(devices, &Device::is_part);
    if (devices.empty() || devices.size() != layout.gpu_count() || (layout.mig_count() > 0 && !has_parts)) {
        return {};
    }
    if (maker != nvidia) {
        return as_drm_libraries_list(std::move(devices), paths);
    }
    const bool has_files = std::ranges::none_of(devices, &std::string::empty, &Device::file);
    if (method == "nvml" || (is_any && can_use_nvml(paths))) {
        return has_files || !has_parts ? as_nvml_lists(devices, layout) : Devices{};
    }
    sort_by_file(devices);
    return (method == "nvidia" || is_any) && has_files && !has_parts ? devices : Devices{};
}

// Slurm names an instance by a UUID that the driver's files lack.
bool may_be(const HeldGpu& gpu, const Device& device) {
    return gpu.uuid.empty() || gpu.uuid == device.uuid ||
           (gpu.uuid.starts_with("MIG-") && device.uuid.starts_with("MIG-"));
}

}  // namespace

std::string device_name(const std::string& path) {
    constexpr unsigned k_nvidia_major = 195;
    constexpr unsigned k_drm_major = 226;
    constexpr unsigned k_first_render_minor = 128;
    struct stat status {};
    const unsigned driver =
        stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode) ? major(status.st_rdev) : 0;
    const unsigned number = minor(status.st_rdev);
    if (driver != k_nvidia_major && driver != k_drm_major) {
        return path.substr(path.rfind('/') + 1);
    }
    return (driver == k_nvidia_major        ? "nvidia"
            : number < k_first_render_minor ? "card"
                                            : "renderD") +
           std::to_string(number);
}

void identify_gpus(std::vector<HeldGpu>& gpus, const Layout& layout, const DriverPaths& paths) {
    Devices devices = nvidia_devices(paths.nvidia);
    std::ranges::move(drm_devices(paths.classes), std::back_inserter(devices));
    const Devices detected = as_detected(devices, layout, paths);
    const bool is_order_known = std::ranges::all_of(gpus, [&](const HeldGpu& gpu) {
        return gpu.index < std::ssize(detected) && may_be(gpu, detected[static_cast<size_t>(gpu.index)]);
    });
    for (HeldGpu& gpu : gpus) {
        const std::string file = layout.file_of(gpu.index);
        // The file of a card that MIG has split stands for none of its instances.
        const auto named = std::ranges::find_if(devices, [&](const Device& device) {
            return !device.uuid.starts_with("MIG-") &&
                   (gpu.uuid.empty() ? is_file_of(file, device) : gpu.uuid == device.uuid);
        });
        if (is_order_known || named != devices.end()) {
            const Device& device = is_order_known ? detected[static_cast<size_t>(gpu.index)] : *named;
            gpu.uuid = device.uuid;
            gpu.bus_id = device.bus_id;
        }
    }
}

}  // namespace gpu_report::spank
