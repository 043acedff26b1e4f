#include "reporter/gpu/intel/intel.h"

#include "reporter/gpu/makes.h"
#include "reporter/gpu/mentions.h"
#include "reporter/gpu/sysfs.h"
#include "reporter/util/subprocess.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// Its sysfs has sensors, but tells neither how busy a card is nor how much memory is in use.
class IntelReader : public GpuReader {
public:
    std::optional<GpuSample> read(const WantedGpu& wanted) override {
        const auto card = SysfsCard::find(wanted, "0x8086");
        if (!card) {
            return std::nullopt;
        }
        GpuSample sample = card->read_sensors();
        sample.why_no_utilisation = "intel_tells_no_utilisation"_msg;
        return sample;
    }
};

// Only what the sampler can be compared with: where each card is.
ToolListing list_with_xpu_smi(std::chrono::milliseconds limit) {
    const CommandResult answer = run_command({{"xpu-smi", "discovery", "-j"}, {}, {}, {}}, limit);
    const JsonTree tree = parse_json(answer.output);
    ToolListing listing;
    for (const cJSON* item : items_in(tree.get(), "device_list")) {
        listing.cards.push_back(
            {{number_in(item, "device_id", 1 << 16), "", plain_bus_id(text_in(item, "pci_bdf_address"))},
             std::string(text_in(item, "device_name"))});
    }
    listing.complaint = answer.ok() ? Message() : answer.failure();
    return listing;
}

class Intel : public GpuVendor {
public:
    const VendorNames& names() const override { return m_names; }
    bool makes_card(std::string_view description) const override {
        return mentions_any(description, {"[8086:", "intel"});
    }
    bool makes_model(std::string_view name) const override {
        return mentions_any(name, {"intel", "pvc"}) || series_of(name) == "max";
    }
    bool issues_uuid(std::string_view /*uuid*/) const override { return false; }
    std::string type_of(std::string_view model) const override { return to_lower(model); }

    std::unique_ptr<GpuReader> new_reader(const std::vector<WantedGpu>& /*all*/) const override {
        return std::make_unique<IntelReader>();
    }
    ToolListing list_cards(std::chrono::milliseconds limit) const override {
        return list_with_xpu_smi(limit);
    }

private:
    VendorNames m_names{.key = "intel",
                        .maker = "Intel",
                        .tool = "xpu-smi",
                        .ping = {},
                        .devices_variable = "ZE_AFFINITY_MASK",
                        .autodetect = "oneapi",
                        .listing_tool = "xpu-smi"};
};

}  // namespace

const GpuVendor& intel_vendor() {
    static const Intel vendor;
    return vendor;
}

}  // namespace gpu_report
