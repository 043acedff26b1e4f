#include "reporter/model/gpu_memory.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "reporter/model/names.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// Error correction and the driver take some.
constexpr double k_usable_mib_a_gigabyte = 930;

// The gigabytes of the smallest and the largest card of each name.
const std::map<std::string_view, std::pair<double, double>>& gigabytes_by_name() {
    static const std::map<std::string_view, std::pair<double, double>> sizes{
        {"p4", {8, 8}},       {"p100", {12, 16}},   {"p40", {24, 24}},    {"v100", {16, 32}},
        {"v100s", {32, 32}},  {"t4", {16, 16}},     {"a2", {16, 16}},     {"a10", {24, 24}},
        {"a10g", {24, 24}},   {"a30", {24, 24}},    {"a40", {48, 48}},    {"a100", {40, 80}},
        {"a4000", {16, 16}},  {"a5000", {24, 24}},  {"a6000", {48, 48}},  {"l4", {24, 24}},
        {"l40", {48, 48}},    {"l40s", {48, 48}},   {"h100", {80, 96}},   {"h200", {141, 141}},
        {"gh200", {96, 144}}, {"b200", {180, 192}}, {"2080ti", {11, 11}}, {"3090", {24, 24}},
        {"4090", {24, 24}},   {"5090", {32, 32}},   {"mi100", {32, 32}},  {"mi210", {64, 64}},
        {"mi250", {64, 64}},  {"mi250x", {64, 64}}};
    return sizes;
}

double as_sold(double reported_mib) {
    constexpr auto k_sizes = std::to_array<double>(
        {4, 5, 6, 8, 10, 11, 12, 16, 20, 24, 32, 40, 48, 64, 80, 94, 96, 128, 141, 144, 180, 192});
    const auto* const size = std::ranges::lower_bound(k_sizes, reported_mib / 1024);
    return size != k_sizes.end() && reported_mib >= *size * k_usable_mib_a_gigabyte ? *size * 1024
                                                                                    : reported_mib;
}

}  // namespace

std::optional<bool> GpuMemory::reaches(int64_t mib) const {
    const auto wanted = static_cast<double>(mib);
    return least >= wanted || (most && *most < wanted) ? std::optional(least >= wanted) : std::nullopt;
}

GpuMemory memory_by_name(std::string_view type) {
    std::string name = to_lower(type);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
    GpuMemory memory;
    std::pair<double, double> range{0, 0};
    for (std::string_view word : split_words(name)) {
        word.remove_prefix(word.starts_with("rtx") ? 3 : 0);
        // A bare number, or one with a g, is a size only if the card comes in it: a MIG profile begins with
        // 1g.
        const double number = parse_number<uint16_t>(word.substr(0, word.find('g'))).value_or(0);
        if (number > 0 && (word.ends_with("gb") || number == range.first || number == range.second)) {
            memory = {number * 1024, number * 1024};
        } else if (const auto known = gigabytes_by_name().find(word);
                   known != gigabytes_by_name().end() && !memory.most) {
            range = known->second;
            memory = {range.first * 1024, range.second * 1024};
        }
    }
    return memory;
}

GpuMemory memory_of(const Gpu& gpu, const Node& node, const std::map<std::string, int64_t>& stated) {
    const auto measured = [](const Gpu& one) {
        return one.reading.memory_total_mib ? one.reading.memory_total_mib : one.memory_mib;
    };
    auto mib = measured(gpu);
    for (const Gpu& like : node.gpus) {
        mib = mib || like.type != gpu.type ? mib : measured(like);
    }
    if (const auto known = stated.find(to_lower(type_name(gpu.type))); !mib && known != stated.end()) {
        mib = static_cast<double>(known->second);
    }
    return mib ? GpuMemory{as_sold(*mib), as_sold(*mib)} : memory_by_name(gpu.type);
}

std::optional<double> least_memory_mib(std::string_view type) {
    const GpuMemory memory = memory_by_name(type);
    return memory.most && !to_lower(type).starts_with("mi")
               ? std::optional(memory.least / 1024 * k_usable_mib_a_gigabyte)
               : std::nullopt;
}

}  // namespace gpu_report
