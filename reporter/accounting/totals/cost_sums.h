// The cost of the cells of a usage report, by the arithmetic of a statement.
#pragma once

#include <span>
#include <vector>

#include "reporter/accounting/totals/bucket_sums.h"
#include "reporter/accounting/totals/pricer.h"

namespace gpu_report {

// A cell is a series in one of `buckets` of time, and has the number series * buckets + bucket. Each bucket
// has its own lines, as a bill for it would, and a line is rounded once.
class CostSums {
public:
    // With `splits_lines`, each line's cents are split among its cells as a statement splits them among its
    // users. Else the lines of all accounts are added first, since cells that are not people have no
    // statement to agree with.
    CostSums(const UsageContext& context, const Dictionary& dictionary, size_t buckets, bool splits_lines)
        : m_pricer(context, dictionary),
          m_dictionary(dictionary),
          m_buckets(buckets),
          m_splits_lines(splits_lines),
          m_of_cells(buckets),
          m_of_lines(buckets) {}

    // The series share it evenly. False if some of it cannot be priced.
    bool add(std::span<const uint32_t> series, size_t bucket, const Slice& slice, uint32_t from, uint32_t to);
    // `cells` has our number for each of the other's.
    void take(const CostSums& other, const std::vector<uint32_t>& cells);
    void clear();
    void add_warnings(Warnings& warnings) const { m_pricer.add_warnings(warnings); }

    // By cell. Cents are split in the order of the series' `ranks`.
    std::vector<Cents> costs(const std::vector<size_t>& ranks) const;

private:
    // What a line is for.
    struct Item {
        NameId cluster = 0;
        NameId type = 0;
        const Price* price = nullptr;

        bool operator==(const Item&) const = default;
    };

    uint32_t number_of(const Item& item);
    const std::vector<std::pair<Resource, uint32_t>>& items_of(const Rates& rates, const Labels& labels);
    uint32_t number_with_account(uint32_t labels, Resource resource, uint32_t item, uint32_t series);
    Cents amount_of(uint32_t item, double quantity) const;

    Pricer m_pricer;
    const Dictionary& m_dictionary;
    size_t m_buckets;
    bool m_splits_lines;
    std::vector<Item> m_items;
    std::vector<std::optional<std::vector<std::pair<Resource, uint32_t>>>> m_items_by_rates;
    // Quantities, by an item with an account, and by a series. Only one of the two tells accounts apart.
    BucketSums m_of_cells;
    BucketSums m_of_lines;
    // By labels: the number that they last had in that one, and what it went by.
    struct Known {
        uint32_t item = UINT32_MAX;
        uint32_t series = 0;
        uint32_t round = 0;
        uint32_t number = 0;
    };
    ByResource<std::vector<Known>> m_known;
    uint32_t m_round = 0;  // how often it has been cleared
};

}  // namespace gpu_report
