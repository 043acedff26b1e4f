#include "reporter/model/gpu_memory.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "spank/base/text.h"

namespace gpu_report {

std::optional<double> least_memory_mib(std::string_view type) {
    static const std::map<std::string_view, double> gigabytes{
        {"p4", 8},     {"p100", 12},  {"p40", 24},    {"v100", 16}, {"v100s", 32}, {"t4", 16},
        {"a2", 16},    {"a10", 24},   {"a10g", 24},   {"a30", 24},  {"a40", 48},   {"a100", 40},
        {"a4000", 16}, {"a5000", 24}, {"a6000", 48},  {"l4", 24},   {"l40", 48},   {"l40s", 48},
        {"h100", 80},  {"h200", 141}, {"2080ti", 11}, {"3090", 24}, {"4090", 24}};
    // Error correction and the driver take some.
    constexpr double k_usable_mib_a_gigabyte = 930;
    std::string name = to_lower(type);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
    std::optional<double> least;
    for (std::string_view word : split_words(name)) {
        word.remove_prefix(word.starts_with("rtx") ? 3 : 0);
        if (const auto stated = word.ends_with("gb") ? parse_number<uint16_t>(word.substr(0, word.size() - 2))
                                                     : std::nullopt) {
            least = *stated * k_usable_mib_a_gigabyte;
        } else if (const auto known = gigabytes.find(word); known != gigabytes.end() && !least) {
            least = known->second * k_usable_mib_a_gigabyte;
        }
    }
    return least;
}

}  // namespace gpu_report
