#include "reporter/gpu/nvidia/smi.h"

#include <algorithm>
#include <array>

#include "reporter/gpu/mentions.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

constexpr std::array<std::string_view, 4> k_errors = {"Unknown Error", "GPU is lost", "GPU requires reset",
                                                      "ERR!"};
constexpr size_t k_longest_complaint = 160;

std::optional<int> index_in(std::string_view text) {
    const auto index = parse_number<int>(text);
    return index >= 0 && index <= k_max_gpu_index ? index : std::nullopt;
}

}  // namespace

std::string SmiRow::text(std::string_view field) const {
    const auto value = m_values.find(field);
    const bool has_none = value == m_values.end() || value->second.starts_with('[') ||
                          value->second == "N/A" || value->second == "ERR!";
    return has_none ? "" : value->second;
}

std::optional<double> SmiRow::number(std::string_view field) const {
    const std::string value = text(field);
    const auto number = parse_number<double>(std::string_view(value).substr(0, value.find(' ')));
    return number >= 0 && number < 1e12 ? number : std::nullopt;
}

bool SmiRow::says_yes(std::string_view field) const {
    return equals_ignoring_case(text(field), "yes") || number(field) > 0;
}

std::string SmiRow::error() const {
    for (const auto& [field, value] : m_values) {
        for (const auto error : k_errors) {
            if (value == error || value == "[" + std::string(error) + "]") {
                return std::string(error);
            }
        }
    }
    return {};
}

GpuName SmiRow::gpu() const {
    return {index_in(text("index")), text("uuid") + text("gpu_uuid"), plain_bus_id(text("pci.bus_id"))};
}

std::vector<SmiRow> parse_smi_rows(std::string_view text, std::string_view fields) {
    const auto names = split(fields, ",");
    std::vector<SmiRow> rows;
    for (const auto line : split(text, "\n")) {
        const auto cells = split(line, ",");
        if (cells.size() < names.size() || !(index_in(trim(cells[0])) || cells[0].starts_with("GPU-"))) {
            continue;
        }
        std::map<std::string, std::string, std::less<>> values;
        for (size_t i = 0; i < names.size(); ++i) {
            values.emplace(
                names[i],
                trim(i + 1 < names.size() ? cells[i]
                                          : line.substr(static_cast<size_t>(cells[i].data() - line.data()))));
        }
        rows.emplace_back(std::move(values));
    }
    return rows;
}

std::vector<GpuName> parse_lost_gpus(std::string_view text) {
    constexpr std::string_view k_opening = "unable to determine the device handle for gpu";
    const std::string lower = to_lower(text);
    std::vector<GpuName> lost;
    for (const auto line : split(lower, "\n")) {
        if (!line.starts_with(k_opening) || smi_lacks_permission(line)) {
            continue;
        }
        // Followed by " 0000:02:00.0:", "0000:02:00.0:" or "2: 0000:02:00.0:".
        GpuName& gpu = lost.emplace_back();
        for (const auto word : split_words(line.substr(k_opening.size()))) {
            gpu.bus_id = plain_bus_id(word);
            if (!gpu.bus_id.empty()) {
                break;
            }
            gpu.index = gpu.index ? gpu.index : index_in(word.substr(0, word.size() - 1));
        }
    }
    return lost;
}

int64_t count_extra_mig_devices(std::string_view listing) {
    int64_t extra = 0;
    bool follows_instance = false;
    for (const auto line : split(listing, "\n")) {
        const bool is_instance = trim(line).starts_with("MIG ");
        extra += is_instance && follows_instance ? 1 : 0;
        follows_instance = is_instance;
    }
    return extra;
}

std::string type_of_model(std::string_view model) {
    constexpr std::array<std::string_view, 7> k_fillers = {"nvidia", "geforce", "tesla",     "quadro",
                                                           "pcie",   "nvl",     "generation"};
    std::string text = to_lower(model.substr(0, model.find('-')));
    std::ranges::replace(text, '_', ' ');
    std::string type;
    for (const auto word : split_words(text)) {
        const bool is_memory = word.starts_with("hbm") || (is_digit(word[0]) && word.ends_with("gb"));
        type += is_memory || std::ranges::count(k_fillers, word) > 0 ? "" : word;
    }
    return type;
}

bool smi_blames_driver(std::string_view text, int status) {
    // No GPU found, power, no driver, interrupts, infoROM, off the bus, reset needed, mismatch, and unknown.
    constexpr std::array k_statuses = {6, 8, 9, 10, 14, 15, 16, 18, 255};
    return std::ranges::count(k_statuses, status) > 0 ||
           mentions_any(text,
                        {"version mismatch", "NVML: Unknown Error", "communicate with the NVIDIA driver"});
}

bool smi_lacks_permission(std::string_view text) {
    return mentions_any(to_lower(text), {"insufficient permissions", "permission denied", "not permitted",
                                         "blocked by the operating system"});
}

Message smi_complaint(std::string_view text, int status) {
    for (const auto line : split(text, "\n")) {
        if (!trim(line).empty() && !is_digit(line[0])) {
            return verbatim(
                shorten(printable(trim(line.substr(0, 4 * k_longest_complaint))), k_longest_complaint));
        }
    }
    return "exit_status"_msg(status);
}

}  // namespace gpu_report
