#include "reporter/accounting/totals/cost_sums.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "reporter/util/radix_sort.h"

namespace gpu_report {
namespace {

constexpr uint64_t line_key(uint32_t item, NameId account) {
    return uint64_t{item} << 32U | account;
}

constexpr uint32_t item_in(uint64_t key) {
    return static_cast<uint32_t>(key >> 32U);
}

}  // namespace

uint32_t CostSums::number_of(const Item& item) {
    const auto number = static_cast<uint32_t>(std::ranges::find(m_items, item) - m_items.begin());
    m_items.insert(m_items.end(), number == m_items.size() ? 1 : 0, item);
    return number;
}

[[gnu::noinline]] const std::vector<std::pair<Resource, uint32_t>>& CostSums::items_of(const Rates& rates,
                                                                                       const Labels& labels) {
    m_items_by_rates.resize(std::max<size_t>(m_items_by_rates.size(), rates.number + 1));
    auto& items = m_items_by_rates[rates.number].emplace();
    for (const Resource resource : k_resources) {
        if (const Price* price = rates.prices.of(resource)) {
            items.emplace_back(
                resource, number_of({labels.cluster, resource == Resource::gpu ? labels.type : 0, price}));
        }
    }
    return items;
}

inline uint32_t CostSums::number_with_account(uint32_t labels, Resource resource, uint32_t item,
                                              uint32_t series) {
    std::vector<Known>& by_labels = m_known.of(resource);
    if (labels >= by_labels.size()) {
        by_labels.resize(m_dictionary.labels().size());
    }
    Known& known = by_labels[labels];
    if (known.item != item || known.series != series || known.round != m_round) {
        known = {item, series, m_round,
                 (m_splits_lines ? m_of_cells : m_of_lines)
                     .number_of({line_key(item, m_dictionary.labels()[labels].account), series})};
    }
    return known.number;
}

[[gnu::flatten]] bool CostSums::add(std::span<const uint32_t> series, size_t bucket, const Slice& slice,
                                    uint32_t from, uint32_t to) {
    return m_pricer.price(slice, from, to, [&](const Rates& rates, const Quantities& used) {
        const bool is_known = rates.number < m_items_by_rates.size() && m_items_by_rates[rates.number];
        for (const auto& [resource, item] : is_known ? *m_items_by_rates[rates.number]
                                                     : items_of(rates, m_dictionary.labels()[slice.labels])) {
            const double quantity = used.known.of(resource);
            const double share = quantity / static_cast<double>(series.size());
            if (!m_splits_lines) {
                m_of_lines.at(number_with_account(slice.labels, resource, item, 0), bucket) += quantity;
            }
            for (const uint32_t one : series) {
                m_of_cells.at(m_splits_lines ? number_with_account(slice.labels, resource, item, one)
                                             : m_of_cells.number_of({line_key(item, 0), one}),
                              bucket) += share;
            }
        }
    });
}

void CostSums::take(const CostSums& other, const std::vector<uint32_t>& cells) {
    std::vector<uint32_t> items;
    std::ranges::transform(other.m_items, std::back_inserter(items),
                           std::bind_front(&CostSums::number_of, this));
    const auto ours = [&](uint64_t key) { return line_key(items[item_in(key)], static_cast<NameId>(key)); };
    using Key = BucketSums::Key;
    m_of_cells.take(other.m_of_cells, [&](Key key) {
        return Key{ours(key.first), cells[key.second * m_buckets] / m_buckets};
    });
    m_of_lines.take(other.m_of_lines, [&](Key key) { return Key{ours(key.first), 0}; });
    m_pricer.take_warnings(other.m_pricer);
}

void CostSums::clear() {
    m_of_cells.clear();
    m_of_lines.clear();
    ++m_round;
}

Cents CostSums::amount_of(uint32_t item, double quantity) const {
    const Price& price = *m_items[item].price;
    return amount_for(quantity, Quantities::unit_of(price.resource), price.per_hour);
}

std::vector<Cents> CostSums::costs(const std::vector<size_t>& ranks) const {
    std::vector<Cents> cents(m_buckets * ranks.size());
    const auto item_of = [](const BucketSums& sums, uint32_t number) {
        return item_in(sums.keys()[number].first);
    };
    if (ranks.size() == 1) {
        const BucketSums& lines = m_splits_lines ? m_of_cells : m_of_lines;
        lines.for_each([&](uint32_t number, size_t bucket, double quantity) {
            cents[bucket] += amount_of(item_of(lines, number), quantity);
        });
        return cents;
    }
    std::vector<Cents> of_all_accounts(m_splits_lines ? 0 : m_items.size() * m_buckets);
    m_of_lines.for_each([&](uint32_t number, size_t bucket, double quantity) {
        const uint32_t item = item_of(m_of_lines, number);
        of_all_accounts[item * m_buckets + bucket] += amount_of(item, quantity);
    });
    struct Part {
        uint32_t item_and_bucket;
        NameId account;
        uint32_t rank;
        uint32_t cell;
        double quantity;
    };
    std::vector<Part> parts;
    m_of_cells.for_each([&](uint32_t number, size_t bucket, double quantity) {
        const auto [line, series] = m_of_cells.keys()[number];
        parts.push_back({static_cast<uint32_t>(item_in(line) * m_buckets + bucket), static_cast<NameId>(line),
                         static_cast<uint32_t>(ranks[series]),
                         static_cast<uint32_t>(series * m_buckets + bucket), quantity});
    });
    for (const auto key : {&Part::rank, &Part::item_and_bucket, &Part::account}) {
        radix_sort(parts, [key](const Part& part) { return part.*key; });
    }
    std::vector<double> quantities;
    for (auto part = parts.begin(); part != parts.end();) {
        auto first = part;
        quantities.clear();
        for (; part != parts.end() && part->account == first->account &&
               part->item_and_bucket == first->item_and_bucket;
             ++part) {
            quantities.push_back(part->quantity);
        }
        const Cents amount = m_splits_lines
                                 ? amount_of(static_cast<uint32_t>(first->item_and_bucket / m_buckets),
                                             std::accumulate(quantities.begin(), quantities.end(), 0.0))
                                 : of_all_accounts[first->item_and_bucket];
        for (const Cents share : apportion(amount, quantities)) {
            cents[first++->cell] += share;
        }
    }
    return cents;
}

}  // namespace gpu_report
