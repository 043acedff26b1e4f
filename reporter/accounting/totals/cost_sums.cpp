#include "reporter/accounting/totals/cost_sums.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "reporter/util/radix_sort.h"

namespace gpu_report {

[[gnu::flatten]] bool CostSums::add(size_t cell, const Slice& slice, double part, uint32_t from,
                                    uint32_t to) {
    return m_pricer.price(slice, part, from, to, [&](const Rates& rates, const Quantities& used) {
        const auto [sum, is_new] =
            m_sums.at({uint64_t{cell} << 32U | m_dictionary.labels()[slice.labels].account, rates.number});
        if (is_new) {
            sum = {static_cast<uint32_t>(cell), slice.labels};
            m_prices.resize(std::max<size_t>(m_prices.size(), rates.number + 1));
            m_prices[rates.number] = rates.prices;
        }
        for (size_t resource = 0; resource < k_resources.size(); ++resource) {
            sum.quantities[resource] += used.known[resource];
        }
    });
}

template <typename Use>
void CostSums::for_each_sum(const Use& use) const {
    m_sums.for_each([&](const auto& key, const Sum& sum) { use(sum, m_prices[key.second]); });
    std::ranges::for_each(m_taken, [&](const auto& taken) { use(taken.first, taken.second); });
}

void CostSums::take(const CostSums& other, const std::vector<uint32_t>& cells) {
    m_taken.reserve(m_taken.size() + other.m_sums.size());
    other.for_each_sum([&](const Sum& sum, const Prices& prices) {
        m_taken.emplace_back(sum, prices).first.cell = cells[sum.cell];
    });
    m_pricer.take_warnings(other.m_pricer);
}

void CostSums::clear() {
    m_sums.clear();
    m_taken.clear();
}

std::vector<Cents> CostSums::costs(size_t buckets, const std::vector<size_t>& ranks) const {
    struct Part {
        uint32_t line;
        uint32_t rank;
        uint32_t cell;
        double quantity;
    };
    std::vector<Part> parts;
    parts.reserve(m_sums.size() + m_taken.size());
    std::vector<const Price*> line_prices;
    FlatMap<uint32_t> lines;
    std::map<std::tuple<NameId, NameId, const Price*>, uint32_t> items;
    for_each_sum([&](const Sum& sum, const Prices& prices) {
        const Labels& labels = m_dictionary.labels()[sum.labels];
        for (const Resource resource : k_resources) {
            if (const Price* price = prices.of(resource)) {
                const NameId type = resource == Resource::gpu ? labels.type : 0;
                const uint32_t item =
                    items.try_emplace({labels.cluster, type, price}, static_cast<uint32_t>(items.size()))
                        .first->second;
                const auto [line, is_new] =
                    lines.at({uint64_t{item} << 32U | labels.account, sum.cell % buckets});
                if (is_new) {
                    line = static_cast<uint32_t>(line_prices.size());
                    line_prices.push_back(price);
                }
                parts.push_back({line, static_cast<uint32_t>(ranks[sum.cell / buckets]), sum.cell,
                                 sum.quantities.of(resource)});
            }
        }
    });
    radix_sort(parts, [](const Part& part) { return part.rank; });
    radix_sort(parts, [](const Part& part) { return part.line; });
    std::vector<Cents> cents(buckets * ranks.size());
    std::vector<size_t> cells;
    std::vector<double> quantities;
    for (auto part = parts.begin(); part != parts.end();) {
        const auto line = part->line;
        cells.clear();
        quantities.clear();
        for (; part != parts.end() && part->line == line; ++part) {
            if (cells.empty() || cells.back() != part->cell) {
                cells.push_back(part->cell);
                quantities.push_back(0);
            }
            quantities.back() += part->quantity;
        }
        const Price& price = *line_prices[line];
        const Cents amount = amount_for(std::accumulate(quantities.begin(), quantities.end(), 0.0),
                                        Quantities::unit_of(price.resource), price.per_hour);
        for (auto cell = cells.begin(); const Cents share : apportion(amount, quantities)) {
            cents[*cell++] += share;
        }
    }
    return cents;
}

}  // namespace gpu_report
