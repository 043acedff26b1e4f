#include "reporter/gpu/amd/amd.h"

#include <cjson/cJSON.h>
#include <fmt/core.h>
#include <algorithm>

#include "reporter/gpu/amd/amd_reader.h"
#include "reporter/gpu/makes.h"
#include "reporter/gpu/mentions.h"
#include "reporter/util/subprocess.h"
#include "spank/base/embedded.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<EmbeddedFile> amd_scripts();

namespace {

// The words of each file.
using AmdFiles = std::map<std::string_view, std::vector<std::string_view>>;

void inspect_amd_card(AmdFiles& files, Inspection& found) {
    const auto word = [&](const char* file) { return files[file].empty() ? "" : files[file].front(); };
    // As ROCm writes it.
    GpuName gpu{static_cast<int>(found.listed.size()),
                word("unique_id").empty() ? "" : "GPU-" + std::string(word("unique_id"))};
    for (const std::string_view setting : files["uevent"]) {
        gpu.bus_id = setting.starts_with("PCI_SLOT_NAME=")
                         ? plain_bus_id(setting.substr(setting.find('=') + 1))
                         : gpu.bus_id;
    }
    found.listed.push_back(gpu);
    const auto count_in = [](const std::vector<std::string_view>& words, std::string_view kind) {
        const auto label = std::ranges::find(words, kind);
        return words.end() - label > 1 ? parse_number<uint32_t>(*(label + 1)).value_or(0) : 0;
    };
    int64_t errors = 0;
    for (const auto& [file, words] : files) {
        errors += file.ends_with("_err_count") ? count_in(words, "ue:") : 0;
    }
    if (errors > 0) {
        found.faults.push_back({"ecc", "n_uncorrectable_ecc_error"_msg(errors), gpu});
    }
    // An MI300 has only the second sensor.
    if (const auto millidegrees =
            parse_number<double>(word(files["temp1_input"].empty() ? "temp2_input" : "temp1_input"))) {
        found.temperatures.emplace_back(gpu, *millidegrees / 1000);
    }
    if (count_in(files["xgmi_wafl_err_count"], "ce:") > 0) {
        found.conditions.push_back({"nvlink_degraded", "xgmi_links_have_had_errors"_msg, gpu});
    }
    found.check_pcie_link(gpu, parse_number<double>(word("current_link_width")),
                          parse_number<double>(word("max_link_width")));
    found.is_count_certain = found.is_count_certain && !is_partitioned(word("current_compute_partition"));
}

ToolListing::Card card_in(const cJSON* item, int index) {
    constexpr double k_mib = 1 << 20;
    const auto number = [&](const char* key, double unit) {
        const auto value = parse_number<double>(text_in(item, key));
        return value ? std::optional(*value / unit) : std::nullopt;
    };
    const std::string_view id = text_in(item, "Unique ID");
    return {{index, id.starts_with("0x") && id != "0x0" ? fmt::format("GPU-{:0>16}", id.substr(2)) : "",
             plain_bus_id(text_in(item, "PCI Bus"))},
            {},
            {{},
             number("VRAM Total Used Memory (B)", k_mib),
             number("VRAM Total Memory (B)", k_mib),
             std::max(number("Average Graphics Package Power (W)", 1),
                      number("Current Socket Graphics Package Power (W)", 1))}};
}

ToolListing list_with_rocm_smi(std::chrono::milliseconds limit) {
    const CommandResult answer = run_command(
        {{"rocm-smi", "--showbus", "--showuniqueid", "--showpower", "--showmeminfo", "vram", "--json"},
         {},
         {},
         {}},
        limit);
    // Warnings can come before it.
    const JsonTree tree = parse_json(trim(
        std::string_view(answer.output).substr(std::min(answer.output.find('{'), answer.output.size()))));
    ToolListing listing;
    for (const cJSON* item = tree ? tree->child : nullptr; item != nullptr; item = item->next) {
        const std::string_view key = item->string != nullptr ? item->string : "";
        if (const auto index = key.starts_with("card") ? parse_number<int>(key.substr(4)) : std::nullopt) {
            listing.cards.push_back(card_in(item, *index));
        }
    }
    // Then the others are the first dies of MI250s, and tell the power of two.
    if (std::ranges::any_of(listing.cards,
                            [](const auto& card) { return card.reading.power_watts.value_or(0) == 0; })) {
        std::ranges::for_each(listing.cards, [](auto& card) { card.reading.power_watts.reset(); });
    }
    listing.complaint = listing.cards.empty() && !answer.ok() ? answer.failure() : Message();
    return listing;
}

class Amd : public GpuVendor {
public:
    const VendorNames& names() const override { return m_names; }
    bool makes_card(std::string_view description) const override {
        return mentions_any(description, {"[1002:", "amd", "advanced micro"});
    }
    bool makes_model(std::string_view name) const override {
        return mentions_any(name, {"amd", "radeon", "instinct"}) || series_of(name) == "mi" ||
               series_of(name) == "gfx";
    }
    // Only NVIDIA's have further dashes.
    bool issues_uuid(std::string_view uuid) const override {
        return uuid.starts_with("GPU-") && uuid.rfind('-') == 3;
    }
    std::string type_of(std::string_view model) const override { return to_lower(model); }

    std::unique_ptr<GpuReader> new_reader(const std::vector<WantedGpu>& all) const override {
        return new_amd_reader(all);
    }
    ToolListing list_cards(std::chrono::milliseconds limit) const override {
        return list_with_rocm_smi(limit);
    }

    std::string probe_script() const override { return embedded_text(amd_scripts(), "probe.sh"); }
    Inspection read_probe(const Sections& sections, const LogRules& /*rules*/) const override {
        std::map<std::string_view, AmdFiles> cards;
        for (const std::string_view line : split(sections["cards"].text(), "\n")) {
            if (const auto words = split_words(line); words.size() > 2 && words[0].starts_with("/sys/")) {
                cards[words[0]][words[1]].assign(words.begin() + 2, words.end());
            }
        }
        Inspection found;
        found.is_count_certain = true;
        for (auto& [directory, files] : cards) {
            inspect_amd_card(files, found);
        }
        found.device_count = std::ssize(found.listed);
        // A container can hide the directory, so its lack proves nothing.
        found.outcome = cards.empty() ? Inspection::Outcome::tool_failed : Inspection::Outcome::answered;
        found.complaint = "lists_no_amd_card"_msg;
        return found;
    }

private:
    VendorNames m_names{.key = "amd",
                        .maker = "AMD",
                        .tool = "amdgpu",
                        .ping = {},
                        .devices_variable = "ROCR_VISIBLE_DEVICES",
                        .autodetect = "rsmi",
                        .listing_tool = "rocm-smi"};
};

}  // namespace

const GpuVendor& amd_vendor() {
    static const Amd vendor;
    return vendor;
}

}  // namespace gpu_report
