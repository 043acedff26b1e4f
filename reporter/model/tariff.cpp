#include "reporter/model/tariff.h"

#include <algorithm>
#include <tuple>

#include "spank/base/text.h"

namespace gpu_report {

const Price* PriceList::price_at(Time time, Resource resource, std::string_view type,
                                 std::string_view partition, std::string_view qos) const {
    const auto rank = [](const Price& price) {
        return std::tuple(!price.qos.empty(), !price.partition.empty(), price.type != "*", price.from);
    };
    const Price* best = nullptr;
    for (const Price& price : prices) {
        const bool applies =
            price.from <= time && price.resource == resource &&
            (price.type == "*" || equals_ignoring_case(price.type, type.empty() ? "untyped" : type)) &&
            (price.partition.empty() || price.partition == partition) &&
            (price.qos.empty() || equals_ignoring_case(price.qos, qos));
        if (applies && (best == nullptr || rank(price) > rank(*best))) {
            best = &price;
        }
    }
    return best;
}

std::vector<Time> PriceList::changes() const {
    std::vector<Time> times{0};
    for (const Price& price : prices) {
        times.push_back(price.from);
    }
    std::ranges::sort(times);
    times.erase(std::unique(times.begin(), times.end()), times.end());
    return times;
}

}  // namespace gpu_report
