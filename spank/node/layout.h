#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spank/record/gres.h"

namespace gpu_report::spank {

// A node's GPUs as slurm.conf and gres.conf describe them. Reading these costs the controller nothing.
class Layout {
public:
    // Knows nothing of a node that slurm.conf does not give a Gres, such as a dynamic one.
    static Layout read(const std::string& slurm_conf, const std::string& node);
    static Layout parse(const std::vector<std::string>& slurm_conf, const std::vector<std::string>& gres_conf,
                        const std::string& node);

    size_t gpu_count() const { return m_gpu_count; }

    // The type, perhaps empty, that all GPUs share. Nothing if they differ or are unknown.
    std::optional<std::string> only_type() const;

    // False only if the node is known to have neither shards nor MPS.
    bool may_be_shared() const { return m_gpu_count == 0 || m_units > 0; }

    // How many shards or MPS units one GPU has.
    std::optional<double> units_of(int index) const;

    // The type of an index, where it is certain; else empty.
    std::string type_of(int index) const;

    // The device file of an index, where it is certain; else empty.
    std::string file_of(int index) const;

    bool is_detected() const { return !m_autodetect.empty() && m_autodetect != "off"; }
    // With AutoDetect=nvml, Slurm numbers whole GPUs in PCI order.
    bool in_pci_order() const { return m_autodetect == "nvml"; }

private:
    struct Device {
        std::string type;
        std::string file;
    };

    void read_gres_conf(const std::vector<std::string>& lines, const std::string& node);
    void order_devices(std::vector<Device> unordered);

    std::vector<GresEntry> m_gpus;
    size_t m_gpu_count = 0;
    int64_t m_units = 0;
    std::string m_autodetect;
    std::vector<Device> m_devices;  // by index; empty if the order is not certain
    std::map<std::string, double> m_units_by_file;
};

}  // namespace gpu_report::spank
