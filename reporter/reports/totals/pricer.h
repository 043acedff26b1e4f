#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "reporter/model/tariff.h"
#include "reporter/model/usage_row.h"
#include "reporter/reports/totals/slicer.h"

namespace gpu_report {

template <typename Value>
struct ByResource : std::array<Value, k_resources.size()> {
    Value& of(Resource resource) { return this->at(static_cast<size_t>(resource)); }
    const Value& of(Resource resource) const { return this->at(static_cast<size_t>(resource)); }
};

// GPU-seconds, CPU-seconds and MiB-seconds.
struct Quantities {
    ByResource<double> known{};
    ByResource<bool> has_unknown_part{};

    // Of a part of the slice's row, during a part of its time.
    static Quantities of(const Slice& slice, double part, uint32_t from, uint32_t to);
    void add(const Quantities& more);
    double hours(Resource resource) const {
        return known.of(resource) / static_cast<double>(unit_of(resource));
    }
    // How much of it a price is for.
    static constexpr int64_t unit_of(Resource resource) {
        return k_hour * (resource == Resource::memory ? 1024 : 1);
    }
};

// What holds for some jobs between two changes of the prices.
struct Rates {
    // CPUs and memory with no price cost nothing, but the cost of a GPU with none is unknown.
    ByResource<const Price*> prices{};
    bool state_is_not_charged = false;

    bool qos_is_free() const {
        const Price* price = prices.of(Resource::gpu);
        return price != nullptr && !price->qos.empty() && price->per_hour == 0;
    }
    bool has_price_for(const Quantities& used) const {
        return prices.of(Resource::gpu) != nullptr || used.known.of(Resource::gpu) <= 0;
    }
    // Whether something that has a price was held in an unknown amount.
    bool lacks_amount(const Quantities& used, Resource resource) const {
        return used.has_unknown_part.of(resource) && prices.of(resource) != nullptr &&
               prices.of(resource)->per_hour > 0;
    }
    // Not rounded, and of what is known.
    double cost_of(const Quantities& used) const;
};

// Finds the rates, looking each set of labels up once.
class Pricer {
public:
    Pricer(const PriceList& prices, const Dictionary& dictionary);

    const Rates& rates_at(uint32_t labels, Time time);
    // Nothing if a part of the time cannot be priced.
    std::optional<double> cost(const Slice& slice, double part, uint32_t from, uint32_t to);
    void add_warnings(Warnings& warnings) const;

private:
    const std::vector<Rates>& rates_of(uint32_t labels);

    const PriceList& m_prices;
    const Dictionary& m_dictionary;
    std::vector<Time> m_changes;
    std::map<std::array<NameId, 4>, std::vector<Rates>> m_rates;  // then by change
    std::vector<const std::vector<Rates>*> m_by_labels;
    std::set<std::string> m_unpriced;
    bool m_lacks_amounts = false;
};

}  // namespace gpu_report
