#include "reporter/ledger/store/ledger.h"

#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/writers/ledger_writer.h"
#include "spank/record/line.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

using Rows = std::vector<std::tuple<JobId, std::string, std::string, uint32_t, uint32_t, double, uint32_t,
                                    int, std::vector<std::optional<double>>>>;

Rows rows_in(History& history) {
    Rows rows;
    RowSelection selection;
    selection.cpu_jobs_too = true;
    history.scan(selection, [&](const RowBatch& some) {
        const Dictionary& dictionary = history.dictionary();
        for (const UsageRow& row : some) {
            std::vector<std::optional<double>> values;
            for (size_t column = 0; column < k_column_count; ++column) {
                values.push_back(some.columns.value(column, row));
            }
            rows.emplace_back(row.job, dictionary.name(dictionary.labels().at(row.labels).user),
                              dictionary.name(row.node), row.start, row.end, row.gpus, row.index_bits,
                              row.flags * 8 + row.ending_code, values);
        }
    });
    std::ranges::sort(rows);
    return rows;
}

// What a query gets, and why it did without the index.
std::pair<Rows, std::string> query(const TemporaryDirectory& state) {
    Rows rows;
    const Message problem = with_ledger(state.path(), {}, [&](Ledger& ledger) { rows = rows_in(ledger); });
    return {rows, problem.english()};
}

void update_index(const TemporaryDirectory& state, bool tidy = false) {
    LedgerWriter(state.path(), "sync").update_index(nullptr, tidy);
}

void append(const TemporaryDirectory& state, const Record& record, Time now = current_time()) {
    append_to_ledger(StateDirectory(state.path()), "test", record.node.empty() ? "sync" : record.node,
                     to_line(record) + "\n", now);
}

std::vector<Record> random_records(Chance& chance, int jobs) {
    std::vector<Record> records;
    for (int i = 0; i < jobs; ++i) {
        const auto id = static_cast<JobId>(chance.between(1, 3) * 65536 + chance.between(-20, 20));
        const Time time = k_t0 + i * k_day;
        Record start =
            start_record(id, chance.pick<std::string>({"gpu01", "gpu02"}), time, {0, chance.between(1, 70)});
        start.job.user = chance.pick<std::string>({"alice", "bob"});
        start.job.array = chance.one_in(3) ? std::optional(Membership{7, id}) : std::nullopt;
        records.push_back(start);
        records.push_back(chance.one_in(4) ? run_record(id + 100, time, time + 50, 0)
                                           : end_record(start, time + chance.between(0, 5000)));
        if (auto& view = records.back().slurm; view && chance.one_in(2)) {
            view->suspended = chance.between(1, 40);
        }
        if (chance.one_in(3)) {
            Record& measure = records.emplace_back();
            measure.kind = RecordKind::measure;
            measure.job = start.job;
            measure.node = start.node;
            measure.start = time;
            measure.time = time + 100;
            measure.measured = {{0, 100, {chance.between(0, 100), chance.between(0, 100)}, chance.one_in(2)}};
        }
    }
    chance.shuffle(records);
    return records;
}

}  // namespace

TEST_CASE("with an index of any age, a query sees what the ledger alone says") {
    Chance chance(10);
    const TemporaryDirectory state;
    std::vector<Record> written;
    for (const Record& record : random_records(chance, 60)) {
        append(state, record);
        written.push_back(record);
        if (chance.one_in(6)) {
            update_index(state);
        }
        Records truth(written);
        REQUIRE(query(state) == std::pair(rows_in(truth), std::string()));
        Ledger ledger(state.path(), true, {});
        REQUIRE(ledger.members_of(7) == truth.members_of(7));
        REQUIRE(merge_records(ledger.records_of(record.job.id)) ==
                merge_records(truth.records_of(record.job.id)));
    }
}

TEST_CASE("no damage to the index changes an answer, and the next update mends it") {
    Chance chance(11);
    const TemporaryDirectory state;
    for (const Record& record : random_records(chance, 20)) {
        append(state, record);
    }
    const Rows expected = query(state).first;
    int noticed = 0;
    for (int round = 0; round < 60; ++round) {
        std::filesystem::remove_all(state.path("index"));
        update_index(state);
        const auto name =
            "index/" + chance.pick(list_directory(StateDirectory(state.path("index")).fd(), "index"));
        std::string bytes = read_file(state.path(name)).value();
        const auto at = static_cast<size_t>(chance.between(0, static_cast<int>(bytes.size()) - 1));
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << chance.between(0, 7)));
        const auto modified = std::filesystem::last_write_time(state.path(name));
        std::filesystem::last_write_time(state.write(name, chance.one_in(5) ? bytes.substr(0, at) : bytes),
                                         modified + std::chrono::seconds(1));
        const auto [rows, problem] = query(state);
        REQUIRE(rows == expected);
        noticed += problem.empty() ? 0 : 1;
        update_index(state);
        REQUIRE(query(state) == std::pair(expected, std::string()));
    }
    CHECK(noticed > 30);
}

TEST_CASE("a ledger cut at any byte gives its whole lines, and the next batch is not lost") {
    const Record first = run_record(1, k_t0, k_t0 + 10, 1);
    const std::string whole = to_line(first) + "\n";
    const std::string torn = to_line(run_record(2, k_t0, k_t0 + 10, 1));
    for (size_t cut = 1; cut < torn.size(); ++cut) {
        const TemporaryDirectory state;
        state.write("ledger/test/" + ledger_month(current_time()) + "/sync.jsonl",
                    whole + torn.substr(0, cut));
        REQUIRE(query(state).first.size() == 1);
        if (cut % 16 == 0) {
            update_index(state);
        }
        append(state, run_record(3, k_t0, k_t0 + 10, 1));
        Ledger ledger(state.path(), true, {});
        REQUIRE(rows_in(ledger).size() == 2);
        Warnings warnings;
        ledger.add_warnings(warnings);
        REQUIRE_THAT(warnings.at(0).english(),
                     Catch::Contains("1 damaged line") && Catch::Contains("sync.jsonl:2"));
    }
}

TEST_CASE("the ledger stays the truth when a month is archived or a file is edited") {
    const TemporaryDirectory state;
    append(state, run_record(1, k_t0, k_t0 + 10, 1), k_t0);
    append(state, run_record(2, k_t0, k_t0 + 10, 1));
    update_index(state);
    SECTION("archived") {
        std::filesystem::remove_all(state.path("ledger/test/2026-03"));
        CHECK(query(state).first.size() == 1);
    }
    SECTION("edited") {
        const std::string name = "ledger/test/" + ledger_month(current_time()) + "/sync.jsonl";
        std::string text = read_file(state.path(name)).value();
        const auto modified = std::filesystem::last_write_time(state.path(name));
        std::filesystem::last_write_time(state.write(name, text.replace(text.find("alice"), 5, "carol")),
                                         modified + std::chrono::seconds(1));
        CHECK(std::get<1>(query(state).first.at(1)) == "carol");
    }
    SECTION("added to in an old month, by a node whose clock is wrong") {
        append(state, run_record(3, k_t0, k_t0 + 10, 1), k_t0);
        update_index(state);
        CHECK(query(state).first.size() == 3);
    }
}

}  // namespace gpu_report::test
