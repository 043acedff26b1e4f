#include <random>

#include "reporter/ledger/store/basis_text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a bill's basis is read back to the last bit") {
    std::mt19937 chance(22);
    const auto some_number = [&] { return std::uniform_real_distribution(0.0, 1e6)(chance) / 7; };
    for (int round = 0; round < 50; ++round) {
        BillBasis basis{{"EUR", {{"a100", "", "", 0, some_number()}}}, k_day, {}};
        for (uint32_t line = 0; line <= chance() % 5; ++line) {
            basis.lines.push_back({"a\t\"b\n" + std::to_string(line),
                                   "fox",
                                   {"science"},
                                   k_resources.at(chance() % k_resources.size()),
                                   "a100",
                                   static_cast<int>(chance() % 2) - 1});
        }
        for (JobId id = 1; id <= chance() % 9; ++id) {
            BillBasis::Job& job = basis.jobs[{"fox", id * 1000}];
            job.records.assign(chance() % 4, static_cast<uint32_t>(chance()));
            for (uint32_t line = chance() % 2; line < basis.lines.size(); ++line) {
                job.quantities.emplace_back(line, some_number());
            }
        }
        const BillBasis read = parse_basis(basis_text(basis)).value_or(BillBasis{});
        REQUIRE(read.lines == basis.lines);
        REQUIRE(read.prices.prices.at(0).per_hour == basis.prices.prices.at(0).per_hour);
        REQUIRE(read.jobs.size() == basis.jobs.size());
        for (const auto& [key, job] : basis.jobs) {
            REQUIRE(read.jobs.at(key).records == job.records);
            REQUIRE(read.jobs.at(key).quantities == job.quantities);
        }
        REQUIRE_FALSE(parse_basis(basis_text(basis) + "\nfox\t7\t1\t99:1 "));
    }
}

}  // namespace gpu_report::test
