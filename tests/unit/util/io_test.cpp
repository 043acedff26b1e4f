#include <csignal>

#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/json_list.h"
#include "reporter/util/line_scanner.h"
#include "reporter/util/posix/process_channel.h"
#include "reporter/util/subprocess.h"
#include "spank/base/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

using namespace std::chrono_literals;

namespace {

std::string csv_row_of(const Fields& fields) {
    std::string row;
    fields.append_csv_row(row);
    return row;
}

}  // namespace

TEST_CASE("users' text stays text in a table, a CSV and a shell") {
    CHECK(printable("a\x1b[2J\n\xC2\x9B\xFF") == "a\\x1b[2J\\n\\x9b\uFFFD");
    CHECK(csv_row_of(Fields().add("a", "=cmd()").add("b", "x,\"y\"\n").add_text("c", "").add("d", -1.5)) ==
          "'=cmd(),\"x,\"\"y\"\"\\n\",,-1.5\n");
    Chance chance(5);
    for (int round = 0; round < 20; ++round) {
        const std::string text = chance.text("a '\"$`\\\n;*", 12);
        REQUIRE(run_command({{"sh", "-c", "printf %s " + shell_word(text)}, {}, {}, {}}, 10s).output == text);
    }
}

TEST_CASE("tables align wide characters, and cut only what may shrink") {
    Table table({{verbatim("NAME"), Table::Column::shrinks}, {verbatim("N"), Table::Column::right}});
    table.add({"训练模型训练模型", "1"});
    table.add({"x", "100"});
    CHECK(table.draw({}) == "NAME                N\n训练模型训练模型    1\nx                 100\n");
    CHECK(table.draw({false, true, 15}) == "NAME          N\n训练模型…     1\nx           100\n");
}

TEST_CASE("a long table is the same whether its rows come one by one or all at once") {
    const auto fill = [](size_t number, Table::Row& row) {
        row = {number == 2500 ? "训练模型训练模型" : "x",
               {std::to_string(number), number % 1000 == 23 ? ink::k_bold : ""}};
    };
    const std::vector<Table::Column> columns{{verbatim("NAME")}, {verbatim("N"), Table::Column::right}};
    Table one_by_one(columns);
    Table at_once(columns);
    for (size_t number = 0; number < 3000; ++number) {
        Table::Row row;
        fill(number, row);
        one_by_one.add(row);
    }
    at_once.add_many(3000, fill);
    for (Table* table : {&one_by_one, &at_once}) {
        table->add_note(verbatim("a note"));
        table->add({"all", "1"});
    }
    const std::string text = at_once.draw({});
    CHECK(text.starts_with("NAME                 N\nx                    0\n"));
    CHECK(text.ends_with("x                 2999\n    a note\nall                  1\n"));
    CHECK(at_once.draw({true, true, 15}) == one_by_one.draw({true, true, 15}));
}

TEST_CASE("any number of fields keep their places, in JSON and in CSV") {
    Chance chance(29);
    for (int round = 0; round < 300; ++round) {
        Fields fields;
        std::array<std::vector<std::optional<std::string>>, 3> by_place;
        for (int count = chance.between(1, 150); count > 0; --count) {
            const std::string text =
                "a" + chance.text(round % 2 == 0 ? "ab" : "ab,", chance.one_in(9) ? 300 : 35);
            const auto value = chance.one_in(3) ? std::nullopt : std::optional(text);
            const auto place = static_cast<size_t>(chance.between(0, 2));
            place == 0   ? fields.add("k", value)
            : place == 1 ? fields.add_last("k", value)
                         : fields.add_newest("k", value);
            by_place.at(place).push_back(value);
        }
        std::vector<std::string> cells;
        std::vector<std::string> members;
        for (const auto& values : by_place) {
            for (const std::optional<std::string>& value : values) {
                const std::string quoted = '"' + value.value_or("") + '"';
                cells.push_back(quoted.find(',') == std::string::npos ? value.value_or("") : quoted);
                members.push_back(R"("k":)" + (value ? quoted : "null"));
            }
        }
        REQUIRE(csv_row_of(Fields(fields)) == join(cells, ",") + "\n");
        REQUIRE(fields.json().print() == "{" + join(members, ",") + "}");
    }
}

TEST_CASE("a long list or CSV is as if one thread had made it") {
    const auto fields_of = [](int number) { return Fields().add("n", number).add_last("text", "a,b"); };
    const auto json_of = [&](int number) { return fields_of(number).json(); };
    for (const size_t count : {0U, 1U, 511U, 512U, 513U, 5000U}) {
        std::vector<int> numbers(count);
        std::string csv = "n,text\n";
        for (int next = 0; int& number : numbers) {
            csv += std::to_string(number = next++) + ",\"a,b\"\n";
        }
        CHECK(long_list_of(numbers, json_of).print() == list_of(numbers, json_of).print());
        CHECK(csv_of(numbers, fields_of) == csv);
    }
}

TEST_CASE("JSON that is nested in place is as if it had been copied in") {
    Json json = Json::object();
    json.set_array("a", [] {}).set("b", "[").set("c", text_or_null("")).set_array("d", [&] {
        json.add_object([] {})
            .add_object([&] {
                json.set("e", std::vector{1, 2}).set_copied("\"", 0.5);
            })
            .add("{");
    });
    CHECK(json.set("f", Json::array()).print() ==
          R"({"a":[],"b":"[","c":null,"d":[{},{"e":[1,2],"\"":0.5},"{"],"f":[]})");
}

TEST_CASE("lines are the same however the stream is cut") {
    Chance chance(6);
    for (int round = 0; round < 500; ++round) {
        const std::string text = chance.text("abcdef\n", 60);
        size_t count = 0;
        LineScanner scanner(8, 0, [&](std::string_view line, uint64_t offset) {
            REQUIRE(line == split(text, "\n")[count++].substr(0, 9));
            REQUIRE(text.substr(offset, line.size()) == line);
        });
        for (size_t at = 0, step = 0; at < text.size(); at += step) {
            step = static_cast<size_t>(chance.between(1, 20));
            scanner.feed(std::string_view(text).substr(at, step));
        }
        REQUIRE(count + 1 == split(text, "\n").size());
    }
}

TEST_CASE("commands run side by side, and each failure is named") {
    const auto results = run_commands({{{"cat"}, {}, "fed", {}},
                                       {{"sh", "-c", "echo why >&2; exit 3"}, {}, {}, {}},
                                       {{"sleep", "60"}, {}, {}, {}},
                                       {{"no-such-program"}, {}, {}, {}}},
                                      2s);
    CHECK(results[0].output == "fed");
    CHECK(results[1].status == 3);
    CHECK(results[1].failure().english() == "why");
    CHECK(results[2].outcome == CommandResult::Outcome::timed_out);
    CHECK(results[3].outcome == CommandResult::Outcome::not_started);
    CHECK((results[2].status != 0 && results[3].status != 0));
}

TEST_CASE("an exit status that was lost is never success") {
    const Command failing{{"false"}, {}, {}, {}};
    std::signal(SIGCHLD, SIG_IGN);
    const std::array results{run_command(failing, 30s), ProcessChannel(failing).finish(30s)};
    keep_exit_statuses();
    for (const CommandResult& result : results) {
        CHECK(!result.ok());
        CHECK(result.failure().english() == "its exit status was lost");
    }
    CHECK(run_command(failing, 30s).status == 1);
}

}  // namespace gpu_report::test
