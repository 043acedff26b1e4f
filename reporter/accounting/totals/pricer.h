#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "reporter/accounting/totals/slice.h"
#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/tariff.h"
#include "reporter/model/usage_row.h"

namespace gpu_report {

template <typename Value>
struct ByResource : std::array<Value, k_resources.size()> {
    Value& of(Resource resource) { return this->at(static_cast<size_t>(resource)); }
    const Value& of(Resource resource) const { return this->at(static_cast<size_t>(resource)); }
};

// GPU-seconds, CPU-seconds, MiB-seconds and billing-seconds.
struct Quantities {
    ByResource<double> known{};
    ByResource<bool> has_unknown_part{};

    // Of the slice's row, during a part of its time.
    static Quantities of(const Slice& slice, uint32_t from, uint32_t to);
    void add(const Quantities& more);
    double hours(Resource resource) const {
        return known.of(resource) / static_cast<double>(unit_of(resource));
    }
    // How much of it a price is for.
    static constexpr int64_t unit_of(Resource resource) {
        return k_hour * (resource == Resource::memory ? 1024 : 1);
    }
};

inline Quantities Quantities::of(const Slice& slice, uint32_t from, uint32_t to) {
    const UsageRow& row = *slice.row;
    const auto memory = slice.value(k_memory_column);
    const bool takes_time = to > from;
    return {{{row.gpus * (to - from), cpu_seconds(row.cpus, to - from, slice.row_length, slice.suspended()),
              memory.value_or(0) * (to - from), slice.billing_seconds_in(to - from)}},
            {{row.has(UsageRow::amount_unknown), takes_time && row.has(UsageRow::cpus_unknown),
              takes_time && !memory, takes_time && !slice.value(k_billing_column)}}};
}

// What holds for some jobs between two changes of the prices.
struct Rates {
    // What has no price costs nothing. But the cost of a GPU with none is unknown, unless billing has one.
    ByResource<const Price*> prices{};
    uint32_t number = 0;  // among those of its Pricer
    bool state_is_not_charged = false;
    bool state_is_in_doubt = false;  // it is unknown, and some are not charged
    bool spares_requeues = false;    // for at least one of their causes
    bool type_is_in_doubt = false;   // it is unknown, and the types have different prices
    std::optional<double> usage_factor = 1;

    // With the billing as it counts.
    Quantities weigh(Quantities used) const {
        double& billing = used.known.of(Resource::billing);
        used.has_unknown_part.of(Resource::billing) |= !usage_factor && billing > 0;
        billing *= usage_factor.value_or(0);
        return used;
    }
    bool needs_gpu_price() const { return prices.of(Resource::billing) == nullptr; }
    // A run that was requeued for no known cause gets the benefit of the doubt.
    bool spares(const UsageRow& row) const {
        return row.has(UsageRow::launch_failed) || state_is_not_charged ||
               (spares_requeues && row.has(UsageRow::state_inferred));
    }
    bool doubts_state_of(const UsageRow& row) const {
        return !row.has(UsageRow::launch_failed) && !state_is_not_charged &&
               (state_is_in_doubt || (spares_requeues && row.has(UsageRow::state_inferred)));
    }
    bool qos_is_free() const {
        const Price* price =
            prices.of(prices.of(Resource::gpu) != nullptr ? Resource::gpu : Resource::billing);
        return price != nullptr && !price->qos.empty() && price->per_hour == 0;
    }
    bool has_price_for(const Quantities& used) const {
        return prices.of(Resource::gpu) != nullptr || !needs_gpu_price() || used.known.of(Resource::gpu) <= 0;
    }
    // Whether something that has a price was held in an unknown amount.
    bool lacks_amount(const Quantities& used, Resource resource) const {
        return used.has_unknown_part.of(resource) && prices.of(resource) != nullptr &&
               prices.of(resource)->per_hour > 0;
    }
    // Not rounded, and of what is known.
    double cost_of(const Quantities& used) const;
};

// Finds the rates, looking each set of labels up once. Only an unused one may be copied.
class Pricer {
public:
    Pricer(const UsageContext& context, const Dictionary& dictionary);

    // It stays valid, and is the same object for all labels that are priced alike.
    const Rates& rates_at(uint32_t labels, Time time) {
        if (labels >= m_by_labels.size() || m_by_labels[labels] == nullptr) {
            look_up(labels);
        }
        if (time < m_changes[m_change] || time >= m_changes[m_change + 1]) {
            m_change = static_cast<size_t>(std::ranges::upper_bound(m_changes, time) - m_changes.begin()) - 1;
        }
        std::optional<Rates>& rates = (*m_by_labels[labels])[m_change];
        return rates ? *rates : rates.emplace(rates_for(m_dictionary.labels()[labels], m_changes[m_change]));
    }
    // Gives `charge` the rates and quantities of each stretch that is charged for. False if the cost of one
    // is unknown. The cause is kept for add_warnings().
    template <typename Charge>
    bool price(const Slice& slice, uint32_t from, uint32_t to, const Charge& charge) {
        bool is_priced = true;
        for (uint32_t until = 0; from < to; from = until) {
            const Rates& rates = rates_at(slice.labels, from);
            until = static_cast<uint32_t>(std::min<Time>(to, m_changes[m_change + 1]));
            if (!rates.spares(*slice.row)) {
                const Quantities used = rates.weigh(Quantities::of(slice, from, until));
                is_priced = can_price(used, rates, slice.labels) && is_priced;
                charge(rates, used);
            }
        }
        return is_priced;
    }
    void take_warnings(const Pricer& other);
    void add_warnings(Warnings& warnings) const;

private:
    bool can_price(const Quantities& used, const Rates& rates, uint32_t labels);
    void look_up(uint32_t labels);
    Rates rates_for(const Labels& labels, Time time);
    bool has_only_typed_gpus(const std::string& cluster) const;

    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    std::vector<Time> m_changes;
    size_t m_change = 0;  // that of the last time asked for
    uint32_t m_made = 0;
    std::vector<std::string> m_not_charged;  // in any period
    using RatesByChange = std::vector<std::optional<Rates>>;
    std::map<std::array<NameId, 5>, RatesByChange> m_rates;
    std::vector<RatesByChange*> m_by_labels;
    std::set<std::string> m_unpriced;
    bool m_lacks_amounts = false;
    bool m_lacks_billing = false;
};

}  // namespace gpu_report
