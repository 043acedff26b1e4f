#include <algorithm>
#include <random>

#include "reporter/model/coverage.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a figure that is too small to print takes one sign") {
    CHECK(mark_for(true, false) + "1.50" == ">=1.50");
    CHECK(mark_for(false, false) + "<0.0001" == "<0.0001");
    CHECK(mark_for(true, false) + "<0.0001" == ">0");
    CHECK(mark_for(true, true) + "<0.1%" == "~0%");
    CHECK(mark_for_rest(true, false) + "<0.0001" == "<0.0001");
}

TEST_CASE("the uncovered parts of a window are exactly the seconds that no other has") {
    std::mt19937 chance(22);
    const auto some_window = [&] { return Window{Time(chance() % 40), Time(chance() % 40)}; };
    const auto count_with = [](const std::vector<Window>& windows, Time second) {
        return std::ranges::count_if(windows,
                                     [&](Window one) { return one.from <= second && second < one.to; });
    };
    for (int round = 0; round < 500; ++round) {
        const Window whole = some_window();
        std::vector<Window> others(chance() % 7);
        std::ranges::generate(others, some_window);
        const std::vector<Window> rest = uncovered(whole, others);
        for (Time second = 0; second < 40; ++second) {
            const bool is_uncovered = count_with({whole}, second) == 1 && count_with(others, second) == 0;
            REQUIRE(count_with(rest, second) == (is_uncovered ? 1 : 0));
        }
        REQUIRE(std::ranges::is_sorted(rest, {}, &Window::from));
    }
}

}  // namespace gpu_report::test
