#include "spank/record/line.h"

#include <sys/stat.h>
#include <unistd.h>

#include "spank/record/state_directory.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

using Catch::Contains;

TEST_CASE("a line of format 1 is read as documented") {
    const Record record =
        parse_line(
            R"({"v":1,"kind":"end","job":12,"cluster":"c","node":"n","time":200,"start":100,"array_job":10,)"
            R"("array_task":2,"user":"alice","gpus":[{"index":3,"type":"t4","share":0.5},{"index":4,"share":null}],"complete":true,)"
            R"("slurm":{"start":99,"end":199,"cpus":4,"gpus":{"t4":0.5}},"source":"plugin","id":"x","from_the_future":[1]})")
            .record.value();
    CHECK(record.kind == RecordKind::end);
    CHECK(record.job.array == Membership{10, 2});
    CHECK(record.gpus == std::vector<HeldGpu>{{3, "t4", {}, {}, 0.5}, {4, "", {}, {}, std::nullopt}});
    CHECK(record.slurm.value().end == 199);
}

TEST_CASE("any record survives its line, and no part of a line is a record") {
    Chance chance(3);
    for (int round = 0; round < 300; ++round) {
        Record record =
            chance.one_in(2)
                ? run_record(UINT32_MAX, k_t0, k_t0 + round, 1.0 / chance.between(1, 7))
                : end_record(start_record(7, "gpu01", k_t0, {0, chance.between(1, 99)}), k_t0 + round);
        record.job.name = chance.text("a\"\\\n\t\x1b{}:, job", 30);
        record.job.het = chance.one_in(2) ? std::optional(Membership{5, 0}) : std::nullopt;
        const std::string line = to_line(record);
        REQUIRE(line.find('\n') == std::string::npos);
        REQUIRE(parse_line(line).record == record);
        REQUIRE(!parse_line(line.substr(
                                0, static_cast<size_t>(chance.between(0, static_cast<int>(line.size()) - 1))))
                     .record);
        const ParsedLine mangled = parse_line(chance.mangle(line));
        REQUIRE(mangled.record.has_value() == mangled.problem.empty());
    }
}

TEST_CASE("a line that is no record says why") {
    CHECK_THAT(parse_line(R"({"level":"info"})").problem, Contains("not a gpu-report record"));
    CHECK_THAT(parse_line(R"({"v":2})").problem, Contains("version 2"));
    CHECK_THAT(parse_line(R"({"v":1,"kind":"start","source":"plugin","time":-5})").problem,
               Contains("\"time\""));
    CHECK_THAT(parse_line(std::string(100'000, '[')).problem, Contains("not JSON"));
    CHECK_THAT(parse_line(std::string(k_max_line_bytes + 1, ' ')).problem, Contains("limit"));
}

TEST_CASE("a number in a line is the nearest double, however it is written, or is refused") {
    const auto factor_in = [](const std::string& number) {
        const ParsedLine parsed = parse_line(
            R"({"v":1,"kind":"qos","cluster":"c","time":5,"source":"sacct","qos":"q","usage_factor":)" +
            number + "}");
        return parsed.record ? std::optional(parsed.record->usage_factor) : std::nullopt;
    };
    const std::string zeros(400, '0');
    for (const std::string& zero : std::vector<std::string>{"0", "0e38", "0.00e-30", "0." + zeros}) {
        CHECK(factor_in(zero) == 0.0);
    }
    for (const std::string& beyond :
         std::vector<std::string>{"17e308", "9999e308", "1e-324", "-1", "0." + zeros + "1",
                                  "128.74836467836484838364836483643636483648e-336"}) {
        CHECK(factor_in(beyond) == std::nullopt);
    }
    Chance chance(41);
    for (int round = 0; round < 2000; ++round) {
        const std::string number = std::to_string(chance.between(0, 99'999)) + ".0" +
                                   chance.text("0123456789", 25) + "e" +
                                   std::to_string(chance.between(-30, 9));
        REQUIRE(factor_in(number) == std::strtod(number.c_str(), nullptr));
    }
}

TEST_CASE("the ledger is appended to by month, and never through a link") {
    const TemporaryDirectory directory;
    chmod(directory.path().c_str(), 0750);
    const StateDirectory state(directory.path());
    append_to_ledger(state, "../c", "a", "one\n", k_t0);
    append_to_ledger(state, "../c", "a", "two\n", k_t0);
    const std::string month = directory.path("ledger/%2E.%2Fc/2026-03/");
    CHECK(read_file(month + "a.jsonl") == "\none\n\ntwo\n");
    CHECK(std::filesystem::status(month + "a.jsonl").permissions() == std::filesystem::perms(0640));

    const std::string victim = directory.write("victim", "{\nsecret\n");
    std::filesystem::create_symlink(victim, month + "soft.jsonl");
    std::filesystem::create_hard_link(victim, month + "hard.jsonl");
    mkfifo((month + "fifo.jsonl").c_str(), 0600);
    for (const char* writer : {"soft", "hard", "fifo"}) {
        CHECK_THROWS_WITH(append_to_ledger(state, "../c", writer, "x\n", k_t0), Contains(writer));
    }
    CHECK(read_file(victim) == "{\nsecret\n");
}

}  // namespace gpu_report::test
