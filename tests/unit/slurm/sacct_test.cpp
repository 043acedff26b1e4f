#include "reporter/slurm/sacct_reader.h"
#include "reporter/util/calendar.h"
#include "reporter/util/error.h"
#include "reporter/util/time_text.h"
#include "reporter/util/zone_lookup.h"
#include "spank/base/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

using Catch::Contains;

struct Read {
    std::vector<Record> records;
    SacctReader::Summary summary;
};

Read read_sacct(const std::string& text, const std::string& zone = "UTC") {
    Read result;
    SacctReader reader({"f", {}, {}, read_portable_zone(zone)},
                       [&](Record record) { result.records.push_back(std::move(record)); });
    reader.feed(text);
    result.summary = reader.finish();
    return result;
}

}  // namespace

TEST_CASE("any column order, delimiter and job name give the same jobs") {
    Chance chance(9);
    for (int round = 0; round < 3000; ++round) {
        const auto delimiter = chance.pick<std::string>({"|", "|", "|#", ",", ";", "\t"});
        const std::string name = "a" + chance.pick<std::string>({"", " b", delimiter + "b",
                                                                 delimiter + delimiter + "7", "\nb", "\"b"});
        std::vector<std::pair<std::string, std::string>> columns{
            {"JobID", "12_3"},
            {"User", "alice"},
            {"Start", "2026-03-01T10:00:00Z"},
            {"End", "2026-03-01T11:00:00Z"},
            {"AllocTRES", "cpu=4,gres/gpu:a100=2,gres/gpu=2"},
            {"NodeList", "gpu[01,03]"},
            {"JobName", name}};
        chance.shuffle(columns);
        // Commas in two neighbouring columns that take any word cannot be told apart.
        std::erase_if(columns, [&](const auto& column) {
            return delimiter == "," && name.find(',') != std::string::npos && column.first == "NodeList";
        });
        std::string header;
        std::string row;
        for (const auto& [title, value] : columns) {
            header += (header.empty() ? "" : delimiter) + title;
            row += (row.empty() ? "" : delimiter) + value;
        }
        const std::string end =
            (chance.one_in(2) ? delimiter : "") +
            chance.pick<std::string>({"\n", "\r\n", name.find('\n') == std::string::npos ? "\r" : "\n"});
        const std::string text = join({header, row, row, ""}, end);
        CAPTURE(text);
        const Read result = read_sacct(text);
        REQUIRE(result.summary.unreadable_rows == 0);
        REQUIRE(result.records.size() == 2);
        for (const Record& record : result.records) {
            REQUIRE(std::tuple(record.job.user, record.job.name, record.job.array.value().position) ==
                    std::tuple("alice", name, 3U));
            REQUIRE(record.slurm.value().gpus == std::vector<GpuAmount>{{"a100", 2}});
            REQUIRE(record.slurm->end == record.slurm->start + k_hour);
        }
    }
}

TEST_CASE("a bad row is named with its line, and costs no other") {
    const Read result = read_sacct(
        "JobID|User|Start|End|AllocTRES|JobName\n1|alice|1773000000|1773000010|gres/"
        "gpu=1|ok\n2|alice|17730\n\n"
        "3|alice|yesterday|1773000010|gres/gpu=1|x\n4|alice|1773000020|1773000010|gres/gpu=1|x\n"
        "5|alice|1773000000|1773000010|gres/gpu=1|ok\n5.batch||1773000000|1773000010|gres/gpu=1|batch\n"
        "6_[1-9]|bob|Unknown|Unknown||waiting\n7|bob|None|1773000010||cancelled\n8|bob|1773000010|1773000010|"
        "|cancelled");
    CHECK(result.records.size() == 2);
    REQUIRE(result.summary.problems.size() == 3);
    CHECK_THAT(result.summary.problems[0].english(), Contains("f:3") && Contains("3 fields"));
    CHECK_THAT(result.summary.problems[1].english(), Contains("f:5") && Contains("'yesterday' as Start"));
    CHECK_THAT(result.summary.problems[2].english(), Contains("f:6") && Contains("End is before Start"));
}

TEST_CASE("a long file is read in order, wherever its names break and its steps and bad rows fall") {
    Chance chance(30);
    std::string text = "JobID|User|Start|End|AllocTRES|TotalCPU|JobName\n";
    std::vector<std::tuple<JobId, std::string, int64_t, bool>> expected;
    std::vector<std::string> bad_places;
    for (JobId job = 1; text.size() < 5'000'000; ++job) {
        const std::string name = std::string(900, 'x') + (chance.one_in(2) ? "\nrest" : "");
        const int cpus = chance.between(1, 3000);
        const bool has_step = chance.one_in(2);
        const std::string times = "|1773000000|1773000010|cpu=" + std::to_string(cpus);
        text += std::to_string(job) + "|alice" + times + "||" + name + "\n";
        text += has_step ? std::to_string(job) + ".batch|" + times + "|00:05|batch\n" : "";
        expected.emplace_back(job, name, cpus, has_step);
        if (job % 1000 == 0) {
            bad_places.push_back("f:" + std::to_string(std::ranges::count(text, '\n') + 1) + ":");
            text += "7|alice|1773000020|1773000010|cpu=1||x\n";
        }
    }
    const Read result = read_sacct(text);
    decltype(expected) found;
    for (const Record& record : result.records) {
        const SlurmView& view = record.slurm.value();
        found.emplace_back(record.job.id, record.job.name, view.cpus.value(), view.steps.has_value());
    }
    CHECK((found == expected));
    REQUIRE(result.summary.problems.size() == bad_places.size());
    for (size_t i = 0; i < bad_places.size(); ++i) {
        CHECK_THAT(result.summary.problems[i].english(), Contains(bad_places[i]));
    }
}

TEST_CASE("a file that cannot be used says why") {
    CHECK_THROWS_WITH(read_sacct("\nJobID|User|Start|AllocTRES\n"),
                      Contains("f:2") && Contains("no column End"));
    CHECK_THROWS_WITH(read_sacct("1|alice|2\n"), Contains("--columns"));
    CHECK_THROWS_WITH(read_sacct("JobID    User   Start\n------ ---- ----\n"), Contains("sacct -P"));
}

TEST_CASE("the old AllocGRES counts, by name or by number") {
    const Read result = read_sacct(
        "jobid|user|start|end|allocgres|ncpus\n1|a|1773000000|1773000010|gpu:k80:2|4\n2|a|1773000000|"
        "1773000010|7696487:3|4\n");
    CHECK(result.records.at(0).slurm.value().gpus == std::vector<GpuAmount>{{"k80", 2}});
    CHECK(result.records.at(1).slurm.value().gpus == std::vector<GpuAmount>{{"", 3}});
    CHECK(result.records[1].slurm->cpus == 4);
}

TEST_CASE("Elapsed tells which of two like clock times was meant") {
    const Read result = read_sacct(
        "JobID|User|Start|End|Elapsed|AllocTRES\n1|a|2026-10-25T02:10:00|2026-10-25T02:20:00|01:10:00|gres/"
        "gpu=1\n"
        "2|a|2026-10-25T02:10:00|2026-10-25T03:20:00|01:10:00|gres/"
        "gpu=1\n3|a|2026-10-25T02:50:00|2026-10-25T02:05:00||gres/gpu=1\n",
        "Europe/Oslo");
    const auto length = [&](size_t i) {
        return result.records.at(i).slurm.value().end.value() - result.records[i].slurm->start;
    };
    CHECK(std::tuple(length(0), length(1), length(2)) == std::tuple(4200, 4200, 900));
}

TEST_CASE("every spelling of a time that begins with the year reads the same") {
    Chance chance(12);
    for (int round = 0; round < 3000; ++round) {
        const Time start = k_t0 - chance.between(0, 300'000'000);
        const std::string format = chance.pick<std::string>({"%F", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d",
                                                             "%Y %b %d", "%Y-%B-%-d", "%Y年%m月%d日"}) +
                                   chance.pick<std::string>({"T", " ", "-", "_", ", ", "@", ".", ""}) +
                                   chance.pick<std::string>({"%T", "%H%M%S", "%H.%M.%S", "%H-%M-%S",
                                                             "%Hh%Mm%Ss", "%I:%M:%S %p", "%H時%M分%S秒"}) +
                                   chance.pick<std::string>({"", "", "Z", "%z", " %z"});
        std::tm parts{};
        std::array<char, 80> text{};
        REQUIRE(std::strftime(text.data(), text.size(), format.c_str(), gmtime_r(&start, &parts)) > 0);
        CAPTURE(format, text.data());
        const Read result = read_sacct("JobID|User|Start|End|AllocTRES\n1|alice|" + std::string(text.data()) +
                                       "|Unknown|cpu=1\n");
        // An unpadded day that runs into the hour can be read in two ways.
        if (format.find("%-d%") == std::string::npos) {
            REQUIRE(result.records.size() == 1);
            REQUIRE(result.records[0].slurm.value().start == start);
        }
    }
    for (const char* text :
         {"2026-03-01", "20260301", "2026-060 10:00:00", "2026060T100000", "03/01/2026 10:00:00",
          "2026-03-01 10", "2026-03-01 13:00:00 PM", "2026-03-01 10:00:00 CET"}) {
        CAPTURE(text);
        CHECK(!parse_year_first_time(text, TimeZone()));
    }
}

TEST_CASE("JSON gives the same jobs wherever it is cut into pieces, and mangled JSON never gives more") {
    const std::string job = R"({"job_id":1,"user":"alice","name":"\\\"]},{","tres":{"allocated":[]},)"
                            R"("time":{"start":1772359200,"end":1772370000}})";
    const std::string text = "{\"jobs\": [\n" + job + ",\n" + job + "\n], \"errors\": []}";
    Chance chance(13);
    for (int round = 0; round < 2000; ++round) {
        const std::string given = round % 2 == 0 ? text : chance.mangle(text);
        std::vector<std::string> names;
        SacctReader reader({"f", {}, {}}, [&](const Record& record) { names.push_back(record.job.name); });
        const auto cut = static_cast<size_t>(chance.between(0, static_cast<int>(given.size())));
        CAPTURE(given, cut);
        try {
            reader.feed(given.substr(0, cut));
            reader.feed(given.substr(cut));
            const int64_t unreadable = reader.finish().unreadable_rows;
            REQUIRE((unreadable == 0 || given != text));
        } catch (const InputError&) {
            REQUIRE(given != text);
        }
        REQUIRE((given == text ? names == std::vector<std::string>(2, "\\\"]},{") : names.size() <= 2));
    }
}

}  // namespace gpu_report::test
