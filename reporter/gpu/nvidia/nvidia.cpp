#include "reporter/gpu/nvidia/nvidia.h"

#include <algorithm>
#include <array>

#include "reporter/gpu/makes.h"
#include "reporter/gpu/mentions.h"
#include "reporter/gpu/nvidia/dcgm.h"
#include "reporter/gpu/nvidia/faults.h"
#include "reporter/gpu/nvidia/listing.h"
#include "reporter/gpu/nvidia/nvml_reader.h"
#include "reporter/gpu/nvidia/readings.h"
#include "reporter/gpu/nvidia/smi.h"
#include "reporter/gpu/nvidia/traits.h"
#include "spank/base/embedded.h"

namespace gpu_report {

std::vector<EmbeddedFile> nvidia_scripts();

namespace {

class Nvidia : public GpuVendor {
public:
    const VendorNames& names() const override { return m_names; }

    bool makes_card(std::string_view description) const override {
        return mentions_any(description, {"[10de:", "nvidia"});
    }

    bool makes_model(std::string_view name) const override {
        constexpr auto k_series =
            std::to_array<std::string_view>({"a", "b", "gb", "gh", "h", "k", "l", "p", "t", "v"});
        return mentions_any(name, {"nvidia", "tesla", "geforce", "quadro", "rtx", "gtx", "titan"}) ||
               std::ranges::count(k_series, series_of(name)) > 0;
    }

    bool issues_uuid(std::string_view uuid) const override { return is_nvidias_uuid(uuid); }

    std::string type_of(std::string_view model) const override { return type_of_model(model); }

    std::string poll_script() const override {
        return smi_poll_fields() + embedded_text(nvidia_scripts(), "poll.sh");
    }

    HostReadings read_poll(const Sections& sections) const override { return read_smi_poll(sections); }

    std::string queue_script() const override { return embedded_text(nvidia_scripts(), "queue.sh"); }

    std::unique_ptr<GpuReader> new_reader(const std::vector<WantedGpu>& /*all*/) const override {
        return new_nvml_reader();
    }
    ToolListing list_cards(std::chrono::milliseconds limit) const override { return list_with_smi(limit); }
    const Exporter* exporter() const override { return &m_exporter; }

    std::string probe_script() const override {
        return smi_probe_fields() + embedded_text(nvidia_scripts(), "probe.sh");
    }

    Inspection read_probe(const Sections& sections, const LogRules& rules) const override {
        return read_smi_probe(sections, rules);
    }

private:
    VendorNames m_names{.key = "nvidia",
                        .maker = "NVIDIA",
                        .tool = "nvidia-smi",
                        .ping = "nvidia-smi -L",
                        .devices_variable = "CUDA_VISIBLE_DEVICES",
                        .autodetect = "nvml",
                        .other_autodetects = {"nvidia", "full"},
                        .listing_tool = "nvidia-smi"};
    Exporter m_exporter = dcgm_exporter();
};

}  // namespace

const GpuVendor& nvidia_vendor() {
    static const Nvidia vendor;
    return vendor;
}

}  // namespace gpu_report
