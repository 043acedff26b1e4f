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

[[gnu::flatten]] bool CostSums::add(std::span<const uint32_t> series, size_t bucket, const Slice& slice,
                                    uint32_t from, uint32_t to) {
    const Labels& labels = m_dictionary.labels()[slice.labels];
    return m_pricer.price(slice, from, to, [&](const Rates& rates, const Quantities& used) {
        const bool is_known = rates.number < m_items_by_rates.size() && m_items_by_rates[rates.number];
        for (const auto& [resource, item] :
             is_known ? *m_items_by_rates[rates.number] : items_of(rates, labels)) {
            const double quantity = used.known.of(resource);
            const double share = quantity / static_cast<double>(series.size());
            if (!m_splits_lines) {
                m_of_lines.at(line_key(item, labels.account), bucket) += quantity;
            }
            for (const uint32_t one : series) {
                m_of_cells.at(line_key(item, m_splits_lines ? labels.account : 0), one * m_buckets + bucket) += share;
            }
        }
    });
}

void CostSums::take(const CostSums& other, const std::vector<uint32_t>& cells) {
    std::vector<uint32_t> items;
    std::ranges::transform(other.m_items, std::back_inserter(items),
                           std::bind_front(&CostSums::number_of, this));
    const auto ours = [&](uint64_t key) { return line_key(items[item_in(key)], static_cast<NameId>(key)); };
    other.m_of_cells.for_each(
        [&](uint64_t key, size_t cell, double quantity) { m_of_cells.at(ours(key), cells[cell]) += quantity; });
    other.m_of_lines.for_each(
        [&](uint64_t key, size_t bucket, double quantity) { m_of_lines.at(ours(key), bucket) += quantity; });
    m_pricer.take_warnings(other.m_pricer);
}

void CostSums::clear() {
    m_of_cells.clear();
    m_of_lines.clear();
}

Cents CostSums::amount_of(uint32_t item, double quantity) const {
    const Price& price = *m_items[item].price;
    return amount_for(quantity, Quantities::unit_of(price.resource), price.per_hour);
}

std::vector<Cents> CostSums::costs(const std::vector<size_t>& ranks) const {
    std::vector<Cents> cents(m_buckets * ranks.size());
    if (ranks.size() == 1) {
        (m_splits_lines ? m_of_cells : m_of_lines).for_each([&](uint64_t key, size_t place, double quantity) {
            cents[place] += amount_of(item_in(key), quantity);
        });
        return cents;
    }
    std::vector<Cents> of_all_accounts(m_splits_lines ? 0 : m_items.size() * m_buckets);
    m_of_lines.for_each([&](uint64_t key, size_t place, double quantity) {
        of_all_accounts[item_in(key) * m_buckets + place] +=
            amount_of(item_in(key), quantity);
    });
    struct Part {
        uint32_t item_and_bucket;
        NameId account;
        uint32_t rank;
        uint32_t cell;
        double quantity;
    };
    std::vector<Part> parts;
    m_of_cells.for_each([&](uint64_t key, size_t place, double quantity) {
        parts.push_back({static_cast<uint32_t>(item_in(key) * m_buckets + place % m_buckets),
                         static_cast<NameId>(key), static_cast<uint32_t>(ranks[place / m_buckets]),
                         static_cast<uint32_t>(place), quantity});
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
