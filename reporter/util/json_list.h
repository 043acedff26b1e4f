#pragma once

#include <vector>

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

}  // namespace gpu_report
