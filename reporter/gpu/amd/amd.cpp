#include "reporter/gpu/amd/amd.h"

#include <algorithm>
#include <array>

#include "reporter/gpu/makes.h"
#include "reporter/gpu/mentions.h"
#include "reporter/gpu/sysfs.h"
#include "reporter/util/error.h"
#include "spank/base/embedded.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<EmbeddedFile> amd_scripts();

namespace {

// A card that is partitioned is several of Slurm's GPUs.
bool is_partitioned(std::string_view compute_partition) {
    return !compute_partition.empty() && compute_partition != "SPX";
}

// gpu_metrics is one of amdgpu's structs gpu_metrics_v1_N, in which 0xFFFF stands for no value.
std::optional<double> video_percent_in(std::string_view table) {
    struct Place {
        size_t offset;
        size_t engines;
    };
    constexpr auto k_places = std::to_array<Place>({{32, 1}, {20, 1}, {20, 1}, {20, 1}, {16, 4}, {16, 36}});
    const auto byte = [&](size_t at) { return static_cast<size_t>(static_cast<unsigned char>(table[at])); };
    if (table.size() < 4 || byte(2) != 1 || byte(3) >= k_places.size()) {
        return std::nullopt;
    }
    const auto [offset, engines] = k_places.at(byte(3));
    std::optional<double> busiest;
    for (size_t at = offset; at < offset + 2 * engines && at + 1 < table.size(); at += 2) {
        if (const size_t percent = byte(at) | byte(at + 1) << 8U; percent <= 100) {
            busiest = std::max(busiest, std::optional(static_cast<double>(percent)));
        }
    }
    return busiest;
}

class AmdReader : public GpuReader {
public:
    std::optional<GpuSample> read(const WantedGpu& wanted) override {
        constexpr double k_mib_in_a_byte = 1.0 / (1 << 20);
        const auto card = SysfsCard::find(wanted, "0x1002");
        if (!card) {
            return std::nullopt;
        }
        if (is_partitioned(card->text("current_compute_partition"))) {
            throw SourceError("amdgpu_tells_of_whole_card"_msg);
        }
        const auto percent = [&](const char* file) {
            const auto number = card->number(file);
            return number <= 100 ? number : std::nullopt;
        };
        GpuSample sample = card->read_sensors();
        const auto kernels = percent("gpu_busy_percent");
        auto video = percent("vcn_busy_percent");
        video = video ? video : video_percent_in(card->bytes("gpu_metrics"));
        sample.reading.utilisation = kernels && video ? std::max(kernels, video) : std::nullopt;
        sample.reading.memory_used_mib = card->number("mem_info_vram_used", k_mib_in_a_byte);
        sample.reading.memory_total_mib = card->number("mem_info_vram_total", k_mib_in_a_byte);
        return sample;
    }
};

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
    int64_t errors = 0;
    for (const auto& [file, words] : files) {
        const auto label = std::ranges::find(words, "ue:");
        errors += file.ends_with("_err_count") && words.end() - label > 1
                      ? parse_number<uint32_t>(*(label + 1)).value_or(0)
                      : 0;
    }
    if (errors > 0) {
        found.faults.push_back({"ecc", "n_uncorrectable_ecc_error"_msg(errors), gpu});
    }
    if (const auto millidegrees = parse_number<double>(word("temp1_input"))) {
        found.temperatures.emplace_back(gpu, *millidegrees / 1000);
    }
    if (parse_number<int>(word("xgmi_error")) > 0) {
        found.conditions.push_back({"nvlink_degraded", "xgmi_links_have_had_errors"_msg, gpu});
    }
    found.check_pcie_link(gpu, parse_number<double>(word("current_link_width")),
                          parse_number<double>(word("max_link_width")));
    found.is_count_certain = found.is_count_certain && !is_partitioned(word("current_compute_partition"));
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

    std::unique_ptr<GpuReader> new_reader() const override { return std::make_unique<AmdReader>(); }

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
                        .autodetect = "rsmi"};
};

}  // namespace

const GpuVendor& amd_vendor() {
    static const Amd vendor;
    return vendor;
}

}  // namespace gpu_report
