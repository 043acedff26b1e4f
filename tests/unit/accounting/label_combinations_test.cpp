#include "reporter/accounting/totals/label_combinations.h"

#include <map>

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("labels get one number if and only if they agree in all the keys") {
    Chance chance(31);
    for (int round = 0; round < 200; ++round) {
        std::vector<UsageKey> keys;
        for (int count = chance.between(0, 25); count > 0; --count) {
            keys.push_back(static_cast<UsageKey>(chance.between(0, static_cast<int>(UsageKey::day))));
        }
        Dictionary dictionary;
        LabelCombinations combinations(keys, dictionary);
        std::map<std::vector<NameId>, size_t> expected;
        for (int row = 0; row < 100; ++row) {
            const Labels labels = Labels().with_each([&](NameId) { return chance.one_in(4) ? 1U : 0U; });
            std::vector<NameId> values;
            std::ranges::transform(keys, std::back_inserter(values),
                                   [&](UsageKey key) { return label_for(key, labels); });
            REQUIRE(combinations.of(dictionary.add(labels)) ==
                    expected.try_emplace(values, expected.size()).first->second);
        }
    }
}

}  // namespace gpu_report::test
