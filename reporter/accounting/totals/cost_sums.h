// The cost of the cells of a usage report, by the arithmetic of a statement.
#pragma once

#include <vector>

#include "reporter/accounting/totals/pricer.h"
#include "reporter/util/flat_map.h"

namespace gpu_report {

class CostSums {
public:
    CostSums(const UsageContext& context, const Dictionary& dictionary)
        : m_pricer(context, dictionary), m_dictionary(dictionary) {}

    // False if some of it cannot be priced.
    bool add(size_t cell, const Slice& slice, double part, uint32_t from, uint32_t to);
    // `cells` has our number for each of the other's.
    void take(const CostSums& other, const std::vector<uint32_t>& cells);
    void clear();
    void add_warnings(Warnings& warnings) const { m_pricer.add_warnings(warnings); }

    // By cell. Each bucket of time has its own lines, as a bill for it would. A line is rounded once, and its
    // cents are split among its cells as a statement splits them among its users, in the order of `ranks`.
    // A cell's bucket is the remainder, and its series the quotient, of its number by `buckets`.
    std::vector<Cents> costs(size_t buckets, const std::vector<size_t>& ranks) const;

private:
    // Of one cell, account and Rates.
    struct Sum {
        uint32_t cell = 0;
        uint32_t labels = 0;
        ByResource<double> quantities{};
    };
    using Prices = ByResource<const Price*>;

    template <typename Use>
    void for_each_sum(const Use& use) const;

    Pricer m_pricer;
    const Dictionary& m_dictionary;
    FlatMap<Sum> m_sums;
    std::vector<Prices> m_prices;  // by the number of the rates
    std::vector<std::pair<Sum, Prices>> m_taken;
};

}  // namespace gpu_report
