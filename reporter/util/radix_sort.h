#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

namespace gpu_report {

// Stable, and for millions of times several times faster than the library's sort. The key is a uint32_t.
template <typename Item, typename KeyOf>
void radix_sort(std::vector<Item>& items, KeyOf key_of) {
    if (items.size() < 2) {
        return;
    }
    constexpr unsigned k_bits = 9;
    constexpr uint32_t k_mask = (1U << k_bits) - 1;
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (const Item& item : items) {
        least = std::min(least, key_of(item));
        most = std::max(most, key_of(item));
    }
    std::vector<Item> sorted(items.size());
    for (unsigned shift = 0; shift < 32 && most > least && (most - least) >> shift != 0; shift += k_bits) {
        const auto digit_of = [&](const Item& item) { return (key_of(item) - least) >> shift & k_mask; };
        std::array<size_t, k_mask + 2> places{};
        std::ranges::for_each(items, [&](const Item& item) { ++places[digit_of(item) + 1]; });
        std::partial_sum(places.begin(), places.end(), places.begin());
        std::ranges::for_each(items, [&](const Item& item) { sorted[places[digit_of(item)]++] = item; });
        items.swap(sorted);
    }
}

// Sorts by such a key, and then each few that have the same.
template <typename Item, typename KeyOf, typename IsBefore = std::less<>>
void sort_within(std::vector<Item>& items, const KeyOf& key_of, const IsBefore& is_before = {}) {
    radix_sort(items, key_of);
    for (auto first = items.begin(); first != items.end();) {
        const auto last = std::find_if(first + 1, items.end(),
                                       [&](const Item& item) { return key_of(item) != key_of(*first); });
        if (last - first > 1) {
            std::sort(first, last, is_before);
        }
        first = last;
    }
}

inline void sort_and_drop_repeats(std::vector<uint32_t>& numbers) {
    radix_sort(numbers, std::identity());
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace gpu_report
