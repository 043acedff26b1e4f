#include "reporter/scheduler/allocation/allocation.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("An allocation lasts until Slurm resets it, or else until the period ends") {
    const Time friday = 1'772'755'200;  // 2026-03-06
    GpuAllowance row{"test", "vision", "", "", "", 1000, 480};
    SlurmConfig config;
    const auto rate = [&](const char* reset, Seconds rest) {
        config.usage_reset = reset;
        return lasting_rate_of(row, config, {friday, friday + rest}, TimeZone());
    };
    CHECK(rate("", 10 * k_day) == 52);
    CHECK(!rate("", -k_day));
    CHECK(rate("weekly", 10 * k_day) == 260);
    CHECK(rate("monthly", -k_day) == 20);
    row.never_decays = true;
    config.usage_half_life = k_day;
    CHECK(rate("monthly", 10 * k_day) == 52);
    row.used_hours.reset();
    CHECK(!rate("", 10 * k_day));
}

}  // namespace gpu_report::test
