#include "reporter/gpu/amd/metrics_table.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace gpu_report {
namespace {

// A run of 16-bit percentages, in which 0xFFFF stands for no value.
struct Engines {
    size_t offset;
    size_t count;
};

// Little-endian. Past the end it is no value.
uint32_t number_at(std::string_view table, size_t offset, size_t size) {
    if (offset + size > table.size()) {
        return UINT32_MAX;
    }
    uint32_t number = 0;
    while (size-- > 0) {
        number = number << 8U | static_cast<unsigned char>(table[offset + size]);
    }
    return number;
}

std::optional<double> busiest_of(std::string_view table, Engines engines) {
    std::optional<double> busiest;
    for (size_t i = 0; i < engines.count; ++i) {
        if (const uint32_t percent = number_at(table, engines.offset + 2 * i, 2); percent <= 100) {
            busiest = std::max(busiest, std::optional<double>(percent));
        }
    }
    return busiest;
}

// From version 1.9 it is a packed list. Each entry has 8 bytes that tell what it is, and then its values.
std::optional<double> busiest_in_list(std::string_view table) {
    constexpr uint32_t k_jpeg_busy = 41;
    constexpr uint32_t k_vcn_busy = 42;
    std::optional<double> busiest;
    size_t at = 8;
    for (uint32_t left = number_at(table, 4, 4); left > 0 && at + 8 <= table.size(); --left) {
        const uint32_t head = number_at(table, at, 4);
        const uint32_t id = head >> 10U & 0x3FFU;
        const size_t size = size_t{1} << (head >> 21U & 3U);
        const size_t count = head & 0x3FFU;
        if ((id == k_jpeg_busy || id == k_vcn_busy) && size == 2) {
            busiest = std::max(busiest, busiest_of(table, {at + 8, count}));
        }
        at += 8 + size * count;
    }
    return busiest;
}

}  // namespace

std::optional<double> video_percent_in(std::string_view table) {
    // By version. From 1.6 they are those of the first partition, which is all of a card that is not split.
    constexpr auto k_engines = std::to_array<Engines>(
        {{32, 1}, {20, 1}, {20, 1}, {20, 1}, {16, 4}, {16, 36}, {344, 36}, {376, 36}, {376, 44}});
    const uint32_t version = number_at(table, 3, 1);
    if (number_at(table, 2, 1) != 1 || version > k_engines.size()) {
        return std::nullopt;
    }
    return version < k_engines.size() ? busiest_of(table, k_engines.at(version)) : busiest_in_list(table);
}

}  // namespace gpu_report
