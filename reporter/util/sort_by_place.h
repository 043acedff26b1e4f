#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "reporter/util/parallel.h"

namespace gpu_report {

// `order` has the places that the items have now, in the order that they are to have. Each is moved once.
template <typename Item>
void put_in_order(std::vector<Item>& items, std::vector<size_t> order) {
    for (size_t first = 0; first < order.size(); ++first) {
        if (order[first] != first) {
            Item lifted = std::move(items[first]);
            size_t place = first;
            for (; order[place] != first; place = std::exchange(order[place], place)) {
                items[place] = std::move(items[order[place]]);
            }
            items[place] = std::move(lifted);
            order[place] = place;
        }
    }
}

// A stable sort for large items. `is_before` gets the places that two of them have now, on two threads at
// once.
template <typename Item, typename IsBefore>
void sort_by_place(std::vector<Item>& items, const IsBefore& is_before) {
    std::vector<size_t> order(items.size());
    std::iota(order.begin(), order.end(), 0);
    constexpr size_t k_many_items = 2048;
    const std::array bounds{order.begin(), order.begin() + std::ssize(order) / 2, order.end()};
    for_each_in_parallel(2, items.size() < k_many_items ? 1 : 2, [&](size_t half) {
        std::stable_sort(bounds.at(half), bounds.at(half + 1), is_before);
    });
    std::inplace_merge(bounds[0], bounds[1], bounds[2], is_before);
    put_in_order(items, std::move(order));
}

}  // namespace gpu_report
