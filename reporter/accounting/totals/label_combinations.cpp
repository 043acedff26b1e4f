#include "reporter/accounting/totals/label_combinations.h"

#include <array>

namespace gpu_report {

LabelCombinations::LabelCombinations(const std::vector<UsageKey>& keys, const Dictionary& dictionary)
    : m_dictionary(&dictionary), m_keys(distinct(keys)) {
    std::erase_if(m_keys, [](UsageKey key) { return key > UsageKey::type; });
}

uint32_t LabelCombinations::of(const Labels& ids) {
    std::array<uint64_t, static_cast<size_t>(UsageKey::type) + 1> values{};
    for (size_t i = 0; i < m_keys.size(); ++i) {
        values.at(i) = label_for(m_keys[i], ids);
    }
    const uint32_t tail =
        m_keys.size() > 3 ? number_in(m_tails, {values[3] << 32U | values[4], values[5] << 32U | values[6]})
                          : 0;
    const uint32_t number = number_in(m_numbers, {values[0] << 32U | values[1], values[2] << 32U | tail});
    if (number == m_first.size()) {
        m_first.push_back(ids);
    }
    return number;
}

uint32_t LabelCombinations::look_up(uint32_t labels) {
    m_by_labels.resize(m_dictionary->labels().size(), k_not_met);
    return m_by_labels[labels] = of(m_dictionary->labels()[labels]);
}

}  // namespace gpu_report
