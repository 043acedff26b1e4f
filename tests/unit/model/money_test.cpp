#include "reporter/model/money.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("an amount is rounded as whole numbers would round it, also at half a cent") {
    __extension__ using Wide = __int128;
    Chance chance(32);
    int halves = 0;
    for (int round = 0; round < 30'000; ++round) {
        const auto unit = chance.pick<int64_t>({3600, int64_t{3600} * 1024});
        const int64_t rate =
            chance.pick<int>({1, 50, 1000, 25'000, chance.between(1, 9'999'999)});  // in 10,000ths
        const Wide a_cent = Wide{unit} * 100'000;  // in thousandths of the quantity, times the rate
        const Wide half_cents = Wide{chance.between(0, 999)} * chance.pick<int>({2, 2000, 200'000}) + 1;
        const Wide thousandths = half_cents * a_cent / 2 / rate + chance.pick<int>({0, 0, 1, -1, 40, 9'999});
        if (thousandths > 1'000'000'000'000'000) {
            continue;
        }
        halves += thousandths * rate % a_cent == a_cent / 2 ? 1 : 0;
        REQUIRE(
            amount_for(static_cast<double>(thousandths) / 1000, unit, static_cast<double>(rate) / 10'000) ==
            static_cast<Cents>((thousandths * rate + a_cent / 2) / a_cent));
    }
    CHECK(halves > 1000);
}

}  // namespace gpu_report::test
