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
    struct NamedFile {
        std::string type;
        std::string file;
    };

    static Layout read(const std::string& slurm_conf, const std::string& node);
    static Layout parse(const std::vector<std::string>& slurm_conf, const std::vector<std::string>& gres_conf,
                        const std::string& node);

    // slurm.conf does not name the node, so its GPUs are unknown until with_gres() is given the controller's
    // word.
    bool is_dynamic() const { return m_is_dynamic; }
    Layout with_gres(std::string_view gres) const;

    bool may_have_gpus() const { return m_is_dynamic || m_gpu_count > 0; }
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

    // The value of AutoDetect in lower case. Empty if it is off.
    const std::string& autodetect() const { return m_autodetect; }
    // How many have the type of a MIG instance.
    size_t mig_count() const;

    // The device files that gres.conf gives beside AutoDetect.
    const std::vector<NamedFile>& named_files() const { return m_named_files; }

private:
    Layout(std::optional<std::string_view> gres, std::vector<std::string> gres_conf);
    void read_gres_conf();
    void order_devices(std::vector<NamedFile> unordered);

    bool m_is_dynamic = false;
    std::vector<std::string> m_gres_conf;  // the lines that hold for this node
    std::vector<GresEntry> m_gpus;
    size_t m_gpu_count = 0;
    int64_t m_units = 0;
    std::string m_autodetect;
    std::vector<NamedFile> m_devices;  // by index; empty if the order is not certain
    std::vector<NamedFile> m_named_files;
    std::map<std::string, double> m_units_by_file;
};

}  // namespace gpu_report::spank
