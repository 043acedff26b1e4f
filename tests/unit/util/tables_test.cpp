#include <algorithm>
#include <map>

#include "reporter/util/flat_map.h"
#include "reporter/util/radix_sort.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("A radix sort gives what a stable sort gives") {
    Chance chance(27);
    for (int round = 0; round < 200; ++round) {
        const auto step = chance.pick<uint32_t>({0, 1, 511, 100'003, 4'294'967});
        std::vector<std::pair<uint32_t, size_t>> items(static_cast<size_t>(chance.between(0, 60)));
        for (size_t place = 0; auto& item : items) {
            item = {295 + step * static_cast<uint32_t>(chance.between(0, 1000)), place++};
        }
        auto expected = items;
        std::ranges::sort(expected);
        radix_sort(items, [](const auto& item) { return item.first; });
        REQUIRE(items == expected);
    }
}

TEST_CASE("A flat map holds what a map holds") {
    Chance chance(28);
    FlatMap<int> flat;
    for (const int count : {3000, 5}) {
        std::map<std::pair<uint64_t, uint64_t>, int> expected;
        flat.clear();
        for (int i = 0; i < count; ++i) {
            const std::pair key(static_cast<uint64_t>(chance.between(0, 40)) << 32U,
                                static_cast<uint64_t>(chance.between(0, 40)));
            const auto [value, is_new] = flat.at({key.first, key.second});
            REQUIRE(is_new == !expected.contains(key));
            REQUIRE((value += i) == (expected[key] += i));
        }
        decltype(expected) found;
        flat.for_each([&](const auto& key, int value) { found[{key.first, key.second}] = value; });
        CHECK(found == expected);
        CHECK(flat.size() == expected.size());
    }
}

}  // namespace gpu_report::test
