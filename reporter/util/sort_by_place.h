#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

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

// A stable sort for large items. `is_before` gets the places that two of them have now.
template <typename Item, typename IsBefore>
void sort_by_place(std::vector<Item>& items, const IsBefore& is_before) {
    std::vector<size_t> order(items.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), is_before);
    put_in_order(items, std::move(order));
}

}  // namespace gpu_report
