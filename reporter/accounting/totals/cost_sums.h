// The cost of the cells of a usage report, by the arithmetic of a statement.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "reporter/accounting/totals/pricer.h"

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
    struct Key {
        size_t cell;
        const Rates* rates;
        NameId account;

        bool operator==(const Key&) const = default;
    };
    struct KeyHash {
        size_t operator()(const Key& key) const {
            return (key.cell * 1'000'003 + key.account) * 8191 + std::hash<const Rates*>{}(key.rates);
        }
    };
    struct Sum {
        Key key;
        uint32_t labels;
        ByResource<const Price*> prices;
        ByResource<double> quantities{};
    };

    Pricer m_pricer;
    const Dictionary& m_dictionary;
    std::vector<Sum> m_sums;
    std::unordered_map<Key, uint32_t, KeyHash> m_places;
    std::vector<uint32_t> m_last_by_labels;  // a place, which nearly always spares the look-up
};

}  // namespace gpu_report
