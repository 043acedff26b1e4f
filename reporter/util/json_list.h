#pragma once

#include <vector>

#include "reporter/util/parallel.h"
#include "spank/base/json.h"

namespace gpu_report {

template <typename Item, typename ToJson>
Json list_of(const std::vector<Item>& items, const ToJson& to_json) {
    Json list = Json::array();
    for (const Item& item : items) {
        list.add(to_json(item));
    }
    return list;
}

// The same for very many. Several threads call `to_json` at once.
template <typename Item, typename ToJson>
Json long_list_of(const std::vector<Item>& items, const ToJson& to_json) {
    Json list = Json::array();
    make_parts_in_order(items.size(), k_small_items_a_part, [&](size_t first, size_t end) {
        Json part = Json::array();
        for (size_t item = first; item < end; ++item) {
            part.add(to_json(items[item]));
        }
        return [&list, part = std::move(part)] { list.add_items_of(part); };
    });
    return list;
}

}  // namespace gpu_report
