#include "reporter/model/tariff.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "spank/base/text.h"

namespace gpu_report {

bool PriceList::has_currency(std::string_view name) const {
    return name.empty() || currency.empty() || equals_ignoring_case(name, currency);
}

const PriceList& PriceList::in_force_at(Time time) const {
    const auto kept =
        std::ranges::upper_bound(closed, time, {}, [](const PriceList& list) { return list.period.to; });
    return kept != closed.end() && kept->period.from <= time ? *kept : *this;
}

std::vector<Credit> PriceList::credits_in(Window window) const {
    std::vector<Credit> found;
    const auto take_from = [&](const PriceList& list) {
        std::ranges::copy_if(list.credits, std::back_inserter(found), [&](const Credit& credit) {
            return window.overlaps(credit.day, credit.day) && &in_force_at(credit.day) == &list;
        });
    };
    std::ranges::for_each(closed, take_from);
    take_from(*this);
    return found;
}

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

std::optional<double> PriceList::usage_factor_at(Time time, std::string_view cluster,
                                                 std::string_view qos) const {
    if (!usage_factors) {
        return 1;
    }
    std::optional<double> found;
    for (const UsageFactor& one : *usage_factors) {
        if (one.cluster == cluster && equals_ignoring_case(one.qos, qos) && (!found || one.from <= time)) {
            found = one.factor;
        }
    }
    return found;
}

std::vector<Time> PriceList::changes() const {
    std::vector<Time> times{0};
    const auto add_changes_of = [&](const PriceList& list, Window during) {
        for (const Price& price : list.prices) {
            times.push_back(std::clamp(price.from, during.from, during.to));
        }
        std::set<std::pair<std::string, std::string>> known;
        for (const UsageFactor& one : list.usage_factors.value_or(std::vector<UsageFactor>{})) {
            if (!known.emplace(one.cluster, one.qos).second) {
                times.push_back(std::clamp(one.from, during.from, during.to));
            }
        }
    };
    add_changes_of(*this, {0, k_max_time});
    for (const PriceList& list : closed) {
        times.insert(times.end(), {list.period.from, list.period.to});
        add_changes_of(list, list.period);
    }
    std::ranges::sort(times);
    times.erase(std::unique(times.begin(), times.end()), times.end());
    return times;
}

Message describe_budget_unit(std::string_view unit) {
    return unit == k_gpu_hours_unit       ? "unit_gpu_hours"_msg()
           : unit == k_billing_hours_unit ? "unit_billing_hours"_msg()
                                          : verbatim(unit);
}

}  // namespace gpu_report
