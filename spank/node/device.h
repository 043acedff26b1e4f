#pragma once

#include <string>
#include <vector>

namespace gpu_report::spank {

// What Slurm can hand out as one GPU: a card, a MIG instance, or a partition of an AMD card.
struct Device {
    enum class Maker { nvidia, amd, intel };

    Maker maker = Maker::nvidia;
    std::string file;       // the name of its file in /dev; of a MIG instance, that of its card
    std::string bus_id;     // of its card
    std::string uuid = {};  // Intel's driver tells none
    std::string model = {};
    bool is_part = false;        // of a card that is split
    std::string card_file = {};  // of AMD and Intel: its second file, such as card1
};

// Where the kernel and Slurm's plugins are.
struct DriverPaths {
    std::string nvidia = "/proc/driver/nvidia/gpus";
    std::string slurm_plugins = {};  // Slurm's PluginDir
    std::string classes = "/sys/class";
};

// These are in PCI order. A MIG instance is named as Slurm does where it has no UUID: MIG-GPU-card/1/0.
// Reading a driver's files can block.
std::vector<Device> nvidia_devices(const std::string& directory);
std::vector<Device> drm_devices(const std::string& classes);

}  // namespace gpu_report::spank
