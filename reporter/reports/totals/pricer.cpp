#include "reporter/reports/totals/pricer.h"

#include <fmt/format.h>
#include <algorithm>

#include "reporter/reports/names.h"
#include "reporter/util/display_text.h"

namespace gpu_report {

Quantities Quantities::of(const Slice& slice, double part, uint32_t from, uint32_t to) {
    const UsageRow& row = *slice.row;
    const auto memory = slice.value(k_memory_column);
    const bool takes_time = to > from;
    return {{{row.gpus * part * (to - from),
              cpu_seconds(row.cpus * part, to - from, slice.row_length, slice.suspended()),
              memory.value_or(0) * part * (to - from)}},
            {{row.has(UsageRow::amount_unknown), takes_time && row.has(UsageRow::cpus_unknown),
              takes_time && !memory}}};
}

void Quantities::add(const Quantities& more) {
    for (const Resource resource : k_resources) {
        known.of(resource) += more.known.of(resource);
        has_unknown_part.of(resource) = has_unknown_part.of(resource) || more.has_unknown_part.of(resource);
    }
}

double Rates::cost_of(const Quantities& used) const {
    double sum = 0;
    for (const Resource resource : k_resources) {
        if (const Price* price = prices.of(resource)) {
            sum += price->per_hour * used.known.of(resource) /
                   static_cast<double>(Quantities::unit_of(resource));
        }
    }
    return sum;
}

Pricer::Pricer(const PriceList& prices, const Dictionary& dictionary)
    : m_prices(prices), m_dictionary(dictionary), m_changes(prices.changes()) {
    m_changes.push_back(k_max_time);
}

const std::vector<Rates>& Pricer::rates_of(uint32_t labels) {
    m_by_labels.resize(m_dictionary.labels().size());
    if (m_by_labels[labels] == nullptr) {
        const Labels& ids = m_dictionary.labels()[labels];
        std::vector<Rates>& all = m_rates[{ids.type, ids.partition, ids.qos, ids.state}];
        while (all.size() + 1 < m_changes.size()) {
            const Time time = m_changes[all.size()];
            Rates& rates = all.emplace_back();
            rates.state_is_not_charged = is_among(m_prices.not_charged, m_dictionary.name(ids.state));
            for (const Resource resource : k_resources) {
                rates.prices.of(resource) =
                    m_prices.price_at(time, resource, m_dictionary.name(ids.type),
                                      m_dictionary.name(ids.partition), m_dictionary.name(ids.qos));
            }
        }
        m_by_labels[labels] = &all;
    }
    return *m_by_labels[labels];
}

const Rates& Pricer::rates_at(uint32_t labels, Time time) {
    return rates_of(labels).at(
        static_cast<size_t>(std::ranges::upper_bound(m_changes, time) - m_changes.begin()) - 1);
}

std::optional<double> Pricer::cost(const Slice& slice, double part, uint32_t from, uint32_t to) {
    const std::vector<Rates>& all = rates_of(slice.labels);
    if (slice.row->has(UsageRow::launch_failed) || all.front().state_is_not_charged) {
        return 0;
    }
    double sum = 0;
    for (size_t i = 0; i < all.size(); ++i) {
        const Window time{std::max<Time>(from, m_changes[i]), std::min<Time>(to, m_changes[i + 1])};
        if (time.length() <= 0) {
            continue;
        }
        const Quantities used =
            Quantities::of(slice, part, static_cast<uint32_t>(time.from), static_cast<uint32_t>(time.to));
        if (!all[i].has_price_for(used)) {
            m_unpriced.emplace(type_name(m_dictionary.name(m_dictionary.labels()[slice.labels].type)));
            return std::nullopt;
        }
        if (all[i].lacks_amount(used, Resource::cpu) || all[i].lacks_amount(used, Resource::memory)) {
            m_lacks_amounts = true;
            return std::nullopt;
        }
        sum += all[i].cost_of(used);
    }
    return sum;
}

void Pricer::add_warnings(Warnings& warnings) const {
    if (!m_unpriced.empty()) {
        warnings.push_back(fmt::format("the cost is unknown where the config has no price for {} at the time",
                                       listed({m_unpriced.begin(), m_unpriced.end()})));
    }
    if (m_lacks_amounts) {
        warnings.emplace_back(
            "the cost is unknown where the ledger lacks a job's CPUs or memory; `gpu-report import` can add "
            "them");
    }
}

}  // namespace gpu_report
