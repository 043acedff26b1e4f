#include "reporter/util/parallel.h"

#include <atomic>
#include <numeric>
#include <thread>

#include "reporter/messages/wording.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("what threads make at different speeds is used in order, and little of it waits") {
    Chance chance(28);
    for (const size_t count : {0U, 1U, 2U, 9U, 300U}) {
        std::vector<int> delays(count);
        std::ranges::generate(delays, [&] { return chance.one_in(20) ? 2000 : 0; });
        std::vector<size_t> used;
        std::atomic<size_t> waiting = 0;
        size_t most_waiting = 0;
        std::array<std::atomic<int>, 3> calls_by_thread{};
        std::atomic<bool> number_was_shared = false;
        make_in_order(count, 3, [&](size_t item, size_t thread) {
            number_was_shared = ++calls_by_thread.at(thread) > 1 || number_was_shared;
            std::this_thread::sleep_for(std::chrono::microseconds(delays[item]));
            --calls_by_thread.at(thread);
            ++waiting;
            return [&, item] {
                most_waiting = std::max(most_waiting, waiting--);
                used.push_back(item);
            };
        });
        std::vector<size_t> expected(count);
        std::iota(expected.begin(), expected.end(), 0);
        CHECK(used == expected);
        CHECK(most_waiting <= 12);
        CHECK(!number_was_shared);
    }
}

TEST_CASE("nothing is used after a failure, whether of the making or of the using") {
    for (const bool fails_in_use : {false, true}) {
        size_t used = 0;
        const auto make = [&](size_t item, size_t) {
            if (item == 40 && !fails_in_use) {
                throw std::range_error("made");
            }
            return [&, item] { used += item == 40 ? throw std::range_error("used") : 1U; };
        };
        CHECK_THROWS_AS(make_in_order(1000, k_lanes, make), std::range_error);
        CHECK(used <= 40);
    }
}

TEST_CASE("every thread words messages as its caller does") {
    const WordingScope chinese({"zh"});
    std::vector<std::string> languages(50);
    for_each_in_parallel(languages.size(), k_lanes, [&](size_t i) {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        languages[i] = current_wording().language;
    });
    CHECK(languages == std::vector<std::string>(50, "zh"));
}

}  // namespace gpu_report::test
