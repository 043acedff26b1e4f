#include <csignal>

#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/line_scanner.h"
#include "reporter/util/posix/process_channel.h"
#include "reporter/util/subprocess.h"
#include "spank/base/text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

using namespace std::chrono_literals;

TEST_CASE("users' text stays text in a table, a CSV and a shell") {
    CHECK(printable("a\x1b[2J\n\xC2\x9B\xFF") == "a\\x1b[2J\\n\\x9b\uFFFD");
    CHECK(Fields().add("a", "=cmd()").add("b", "x,\"y\"\n").add_text("c", "").add("d", -1.5).csv_row() ==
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
