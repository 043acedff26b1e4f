#pragma once

#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/util/flat_map.h"

namespace gpu_report {

// Numbers the combinations of values that rows have for some keys, from 0 and as they are met.
class LabelCombinations {
public:
    // Keys that are no labels are left out.
    LabelCombinations(const std::vector<UsageKey>& keys, const Dictionary& dictionary);

    uint32_t of(const Labels& ids);
    // The same, for labels by their number in the dictionary.
    uint32_t of(uint32_t labels) {
        return labels < m_by_labels.size() && m_by_labels[labels] != k_not_met ? m_by_labels[labels]
                                                                               : look_up(labels);
    }

    size_t size() const { return m_first.size(); }
    // The labels in which it was first met.
    const Labels& first_of(uint32_t number) const { return m_first[number]; }

private:
    static constexpr uint32_t k_not_met = UINT32_MAX;

    uint32_t look_up(uint32_t labels);

    const Dictionary* m_dictionary;
    std::vector<UsageKey> m_keys;
    // A key holds four numbers. So the values past the third are numbered by themselves.
    FlatMap<uint32_t> m_tails;
    FlatMap<uint32_t> m_numbers;
    std::vector<Labels> m_first;
    std::vector<uint32_t> m_by_labels;
};

}  // namespace gpu_report
