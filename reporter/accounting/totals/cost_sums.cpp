#include "reporter/accounting/totals/cost_sums.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gpu_report {

bool CostSums::add(size_t cell, const Slice& slice, double part, uint32_t from, uint32_t to) {
    if (slice.labels >= m_last_by_labels.size()) {
        m_last_by_labels.resize(m_dictionary.labels().size(), UINT32_MAX);
    }
    return m_pricer.price(slice, part, from, to, [&](const Rates& rates, const Quantities& used) {
        const Key key{cell, &rates, m_dictionary.labels()[slice.labels].account};
        uint32_t& place = m_last_by_labels[slice.labels];
        if (place >= m_sums.size() || m_sums[place].key != key) {
            place = m_places.try_emplace(key, static_cast<uint32_t>(m_sums.size())).first->second;
            if (place == m_sums.size()) {
                m_sums.push_back({key, slice.labels, rates.prices});
            }
        }
        for (const Resource resource : k_resources) {
            m_sums[place].quantities.of(resource) += used.known.of(resource);
        }
    });
}

void CostSums::take(const CostSums& other, const std::vector<uint32_t>& cells) {
    for (const Sum& sum : other.m_sums) {
        m_sums.emplace_back(sum).key = {cells[sum.key.cell], nullptr, sum.key.account};
    }
    m_pricer.take_warnings(other.m_pricer);
}

void CostSums::clear() {
    m_sums.clear();
    m_places.clear();
}

std::vector<Cents> CostSums::costs(size_t buckets, const std::vector<size_t>& ranks) const {
    struct Part {
        std::tuple<size_t, NameId, NameId, NameId, const Price*> line;
        size_t rank;
        size_t cell;
        double quantity;
    };
    std::vector<Part> parts;
    for (const Sum& sum : m_sums) {
        const Key& key = sum.key;
        const Labels& labels = m_dictionary.labels()[sum.labels];
        for (const Resource resource : k_resources) {
            if (const Price* price = sum.prices.of(resource)) {
                const NameId type = resource == Resource::gpu ? labels.type : 0;
                parts.push_back({{key.cell % buckets, labels.cluster, labels.account, type, price},
                                 ranks[key.cell / buckets],
                                 key.cell,
                                 sum.quantities.of(resource)});
            }
        }
    }
    std::ranges::sort(parts, [](const Part& a, const Part& b) {
        return std::tie(a.line, a.rank, a.quantity) < std::tie(b.line, b.rank, b.quantity);
    });
    std::vector<Cents> cents(buckets * ranks.size());
    for (auto part = parts.begin(); part != parts.end();) {
        const auto line = part->line;
        std::vector<size_t> cells;
        std::vector<double> quantities;
        for (; part != parts.end() && part->line == line; ++part) {
            if (cells.empty() || cells.back() != part->cell) {
                cells.push_back(part->cell);
                quantities.push_back(0);
            }
            quantities.back() += part->quantity;
        }
        const Price& price = *std::get<const Price*>(line);
        const Cents amount = amount_for(std::accumulate(quantities.begin(), quantities.end(), 0.0),
                                        Quantities::unit_of(price.resource), price.per_hour);
        for (auto cell = cells.begin(); const Cents share : apportion(amount, quantities)) {
            cents[*cell++] += share;
        }
    }
    return cents;
}

}  // namespace gpu_report
