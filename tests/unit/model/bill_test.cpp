#include "reporter/model/bill.h"

#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

Bill bill_with_messages() {
    Bill bill;
    bill.period = "2026-03";
    bill.from = "2026-03-01T00:00:00+00:00";
    bill.to = "2026-04-01T00:00:00+00:00";
    const Message unread = "sync_not_read_since"_msg("test", "2026-03-20");
    bill.problems = {about("lab", unread), verbatim("an admin's words")};
    Statement& statement = bill.statements.emplace_back();
    statement.account = "lab";
    statement.problems = {unread};
    statement.lines = {{"gpu", "gpu_type"_msg, "n_job"_msg(1200), "lab", "test", 10, 2.5, 2500},
                       {"credit", verbatim("grant"), {}, "lab", "", 1, {}, -500}};
    return bill;
}

}  // namespace

TEST_CASE("a stored bill keeps the ids of its words, in whatever language it was closed") {
    const Bill bill = bill_with_messages();
    const std::string stored = stored_bill_json(bill).print();
    const WordingScope closer(GENERATE(Wording{"en"}, Wording{"zh"}, Wording{"zh", true}));
    REQUIRE(stored_bill_json(bill).print() == stored);
    CHECK_THAT(stored, Catch::Contains(R"("item":"GPU type")") && Catch::Contains(R"("note":"1,200 jobs")") &&
                           Catch::Contains(R"("note":null)"));

    const Bill read = parse_bill(stored).value();
    CHECK(stored_bill_json(read).print() == stored);
    CHECK(read.problems == bill.problems);
    CHECK(codes_of(read.problems).print() == R"(["sync_not_read_since","text"])");
    const Statement& statement = read.statements.at(0);
    CHECK(statement.problems.at(0).code() == "sync_not_read_since");
    CHECK(statement.lines.at(0).item.code() == "gpu_type");
    CHECK(statement.lines.at(0).note.text({"zh"}) == "1,200 个作业");
    CHECK(statement.lines.at(1).item.english() == "grant");
    CHECK(statement.lines.at(1).note.empty());
    CHECK(bill_json(read).print() == bill_json(bill).print());
}

TEST_CASE("a bill that was stored without ids is read, and stays in English") {
    const std::string without_ids = bill_json(bill_with_messages()).print();
    REQUIRE_THAT(without_ids, !Catch::Contains("_message"));
    const WordingScope reader({"zh"});
    CHECK_THAT(bill_json(bill_with_messages()).print(), Catch::Contains(R"("item":"GPU 型号")"));
    CHECK(bill_json(parse_bill(without_ids).value()).print() == without_ids);
}

}  // namespace gpu_report::test
