#include "reporter/accounting/totals/cost_sums.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gpu_report {

bool CostSums::add(size_t cell, const Slice& slice, double part, uint32_t from, uint32_t to) {
    bool is_priced = true;
    for (uint32_t until = 0; from < to; from = until) {
        until = static_cast<uint32_t>(std::min<Time>(to, m_pricer.next_change(from)));
        const Rates& rates = m_pricer.rates_at(slice.labels, from);
        if (rates.spares(*slice.row)) {
            continue;
        }
        const Quantities used = Quantities::of(slice, part, from, until);
        is_priced = m_pricer.can_price(used, rates, slice.labels) && is_priced;
        const Key key{cell, &rates, m_dictionary.labels()[slice.labels].account};
        Sum& sum = m_sums.try_emplace(key, Sum{slice.labels}).first->second;
        for (const Resource resource : k_resources) {
            sum.quantities.of(resource) += used.known.of(resource);
        }
    }
    return is_priced;
}

std::vector<Cents> CostSums::costs(size_t buckets, const std::vector<size_t>& ranks) const {
    struct Part {
        std::tuple<size_t, NameId, NameId, NameId, const Price*> line;
        size_t rank;
        size_t cell;
        double quantity;
    };
    std::vector<Part> parts;
    for (const auto& [key, sum] : m_sums) {
        const Labels& labels = m_dictionary.labels()[sum.labels];
        for (const Resource resource : k_resources) {
            if (const Price* price = key.rates->prices.of(resource)) {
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
