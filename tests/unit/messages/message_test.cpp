#include "reporter/messages/message.h"

#include <future>
#include <set>

#include "reporter/messages/catalogue.h"
#include "tests/unit/helpers.h"
#include "tests/unit/messages/mo_file.h"

namespace gpu_report::test {
namespace {

std::string stored_form(const Message& message) {
    Json object = Json::object();
    store_message(object, "why", message);
    return object.print();
}

Message read_why(const std::string& json) {
    const JsonTree tree = parse_json(json);
    REQUIRE(tree != nullptr);
    return stored_message(tree.get(), "why");
}

std::vector<Message> read_whys(const std::string& json) {
    const JsonTree tree = parse_json(json);
    REQUIRE(tree != nullptr);
    return stored_messages(tree.get(), "why");
}

// All that can be seen of it, since == looks only at the English.
std::vector<std::string> faces_of(const Message& message) {
    return {message.english(),          message.text({"zh"}),    message.text({"en", true}),
            message.text({"zh", true}), message.coded().print(), message.empty() ? "empty" : "not empty"};
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
Message random_message(Chance& chance, int depth) {
    // NOLINTNEXTLINE(misc-no-recursion)
    const auto random_parts = [&](int count) {
        std::vector<Message> parts;
        while (std::ssize(parts) < count) {
            parts.push_back(random_message(chance, depth - 1));
        }
        return parts;
    };
    switch (chance.between(0, depth == 0 ? 3 : 9)) {
    case 0:
        return verbatim(chance.text("a1 {0}:|\"\\\n", 8));
    case 1:
        return chance.pick<Message>({{}, "user"_msg, "drained"_msg, verbatim("训练"), verbatim("user")});
    case 2:
        return "n_job"_msg(chance.pick<int64_t>({0, 1, 2, -1234, INT64_MAX}));
    case 3:
        return "takes_one_value"_msg(chance.pick<std::string>({"gpus", "other"}));
    case 4:
        return sentence(random_parts(1)[0]);
    case 5:
        return capitalised(random_parts(1)[0]);
    case 6:
        return about("gpu07", random_parts(1)[0]);
    case 7: {
        const std::vector<Message> parts = random_parts(2);
        return "cannot_run"_msg(parts[0], parts[1]);
    }
    default: {
        const std::vector<Message> parts = random_parts(chance.between(0, 4));
        return joined(parts, chance.pick<std::string>({"; ", " or ", " ", ""}));
    }
    }
}

}  // namespace

TEST_CASE("a place takes text, a whole number, an id or a message") {
    CHECK("cannot_run"_msg("sacct", std::string("no")).english() == "cannot run sacct: no");
    CHECK("cannot_run"_msg("", Message()).english() == "cannot run : ");
    CHECK("exit_status"_msg(-12345).english() == "exit status -12345");
    CHECK("there_no_here"_msg("user"_msg, std::string_view("bob")).english() ==
          "there is no user 'bob' here");
    CHECK("cannot_run"_msg("ssh", "exit_status"_msg(uint8_t{255})).english() ==
          "cannot run ssh: exit status 255");
    CHECK("secrets_open_to_everyone"_msg("f").english() ==
          "f holds secrets, but is open to everyone; run `chmod o= f`");
}

TEST_CASE("a count has commas, and only 1 is singular") {
    CHECK("n_job"_msg(0).english() == "0 jobs");
    CHECK("n_job"_msg(1).english() == "1 job");
    CHECK("n_job"_msg(11).english() == "11 jobs");
    CHECK("n_job"_msg(999).english() == "999 jobs");
    CHECK("n_job"_msg(1001).english() == "1,001 jobs");
    CHECK("n_job"_msg(INT64_MAX).english() == "9,223,372,036,854,775,807 jobs");
    CHECK("n_gpu"_msg("1").english() == "1 GPU");
    CHECK("n_gpu"_msg("1.5").english() == "1.5 GPUs");
    CHECK("user_and_accounts"_msg("bob", 1, "lab").english() == "bob and the account lab");
}

TEST_CASE("a capital and a full stop are added in the reader's language") {
    const Message message = sentence(capitalised("no_answer_in_time"_msg));
    CHECK(message.english() == "No answer in time.");
    CHECK(message.text({"zh"}) == "响应超时。");
    CHECK(capitalised(verbatim("训练 a")).english() == "训练 a");
    CHECK(capitalised("n_job"_msg(2)).english() == "2 jobs");
    CHECK(sentence({}).empty());
    CHECK(capitalised({}).empty());
}

TEST_CASE("an argument that holds braces stays text") {
    CHECK("cannot_run"_msg("{1}", "{0}").english() == "cannot run {1}: {0}");
    CHECK("cannot_run"_msg("{1}", "{0:a|b} {").text({"zh"}) == "无法运行 {1}：{0:a|b} {");
    CHECK("cannot_run"_msg("in_state"_msg("{1}"), "x").text({"zh"}) == "无法运行 处于状态 {1}：x");
    CHECK(sentence(verbatim("{0}")).english() == "{0}.");
    CHECK(verbatim("user").text({"zh"}) == "user");
}

TEST_CASE("a page names a field where a terminal names a flag") {
    const Message message = "give_one_not_both"_msg("min-vram", "unlabelled");
    CHECK(message.text({"en"}) == "give --min-vram or --unlabelled, not both");
    CHECK(message.text({"zh"}) == "--min-vram 和 --unlabelled 只能给出一个");
    CHECK(message.text({"en", true}) == "give GPU memory or unlabelled, not both");
    CHECK(message.text({"zh", true}) == "显存和unlabelled只能填写一个");
    CHECK("log_error"_msg("takes_one_value"_msg("gpus")).text({"zh", true}) == "错误：GPU 数 只接受一个值");
}

TEST_CASE("a page gets its own words, in English if need be, before those of a terminal") {
    REQUIRE(add_language("x-order", mo_file({{"takes_one_value", "T --{0}"},
                                             {in_context("page", "takes_one_value"), "P {0}"},
                                             {"needs_value_and_got_empty", "T --{0}"},
                                             {"user", "T user"}})));
    const Wording page{"x-order", true};
    CHECK("takes_one_value"_msg("mem").text(page) == "P mem");
    CHECK("needs_value_and_got_empty"_msg("mem").text(page) == "fill in Memory");
    CHECK("user"_msg().text(page) == "T user");
    CHECK("group"_msg().text(page) == "group");
    CHECK("takes_one_value"_msg("mem").text({"x-order"}) == "T --mem");
    CHECK("takes_one_value"_msg("mem").text({"x-none"}) == "--mem takes one value; give it only once");
    CHECK("takes_one_value"_msg("mem").text({"x-none", true}) == "Memory takes one value");
}

TEST_CASE("wordings nest, and leave the English alone") {
    const Message message = "takes_one_value"_msg("mem");
    const std::string english = "--mem takes one value; give it only once";
    {
        const WordingScope outer({"zh"});
        {
            const WordingScope inner({"en", true});
            CHECK(message.text() == "Memory takes one value");
        }
        CHECK(message.text() == "--mem 只接受一个值；请只给出一次");
        CHECK(texts_of({"user"_msg, {}}) == std::vector<std::string>{"用户", ""});
        CHECK(Json::array().add("user"_msg()).print() == R"(["用户"])");
        CHECK(message.english() == english);
        CHECK("takes_one_value"_msg("mem").english() == english);
    }
    CHECK(message.text() == english);
}

TEST_CASE("each thread has its own wording") {
    const Message message = "takes_one_value"_msg("mem");
    const WordingScope scope({"zh"});
    std::promise<void> entered;
    std::promise<void> seen;
    auto worker = std::async(std::launch::async, [&] {
        const std::string before = message.text();
        const WordingScope own({"en", true});
        entered.set_value();
        seen.get_future().wait();
        return std::pair(before, message.text());
    });
    entered.get_future().wait();
    const std::string meanwhile = message.text();
    seen.set_value();
    const auto [at_first, within] = worker.get();
    CHECK(at_first == message.english());
    CHECK(within == "Memory takes one value");
    CHECK(meanwhile == "--mem 只接受一个值；请只给出一次");
}

TEST_CASE("empty parts are joined without their joints") {
    CHECK(joined({}, "; ").empty());
    CHECK(joined({Message(), verbatim(""), MessageId()}, "; ").empty());
    CHECK(faces_of(joined({{}, "drained"_msg, {}}, "; ")) == faces_of("drained"_msg));
    const Message both = joined({{}, "drained"_msg, {}, "reserved"_msg, {}}, "; ");
    CHECK(both.english() == "drained; reserved");
    CHECK(both.text({"zh"}) == "已排空；已预留");
    CHECK(joined({"user"_msg, "group"_msg}, " / ").text({"zh"}) == "用户 / 组");
    CHECK(joined({"user"_msg, "group"_msg}, "").text({"zh"}) == "用户组");
    CHECK(about("gpu07", "drained"_msg).text({"zh"}) == "gpu07：已排空");
    CHECK(about("", "drained"_msg).english() == "drained");
    CHECK(about("gpu07", {}).english() == "gpu07");
}

TEST_CASE("a part that has no words on a page takes its joint with it") {
    REQUIRE(add_language("x-silent", mo_file({{in_context("page", "drained"), " "}})));
    const Wording page{"x-silent", true};
    const Message silent = "drained"_msg;
    const Message a = verbatim("a");
    CHECK(silent.text(page).empty());
    CHECK(joined({silent, a, a}, "; ").text(page) == "a; a");
    CHECK(joined({a, silent, a}, "; ").text(page) == "a; a");
    CHECK(joined({a, a, silent}, "; ").text(page) == "a; a");
    CHECK(joined({a, joined({silent, silent}, ", ")}, "; ").text(page) == "a");
    CHECK(joined({a, silent}, "; ").text({"x-silent"}) == "a; drained");
}

TEST_CASE("a message's code is that of its first clause that has one") {
    const Message failure = "cannot_run"_msg("ssh", "exit_status"_msg(255));
    const Message told = sentence(capitalised(joined({about("gpu07", failure), "drained"_msg}, "; ")));
    CHECK(told.code() == "cannot_run");
    CHECK(told.coded().print() ==
          R"({"code":"cannot_run","arguments":["ssh",{"code":"exit_status","arguments":["255"]}]})");
    CHECK("drained"_msg().coded().print() == R"({"code":"drained","arguments":[]})");

    const Message foreign = sentence(about("gpu07", verbatim("Kill task failed")));
    CHECK(foreign.coded().print() == R"({"code":"text","arguments":["gpu07: Kill task failed."]})");
    CHECK(joined({foreign, "drained"_msg}, " ").code() == "drained");
    CHECK(codes_of({told, foreign, {}}).print() == R"(["cannot_run","text","text"])");
}

TEST_CASE("a message has the ids of all its parts, and none by its words") {
    const Message message = joined({"cannot_run"_msg("user", "exit_status"_msg(1)), "drained"_msg}, "; ");
    CHECK(message.has("cannot_run"_msg));
    CHECK(message.has("exit_status"_msg));
    CHECK(message.has("drained"_msg));
    CHECK(!message.has("user"_msg));
    CHECK(!Message().has("user"_msg));
}

TEST_CASE("messages compare and sort as their English, whoever reads") {
    const WordingScope scope({"zh"});
    CHECK("n_job"_msg(2) == verbatim("2 jobs"));
    CHECK("n_job"_msg(2) != "n_job"_msg(3));
    const std::set<Message> sorted{"user"_msg, "group"_msg, verbatim("user"), "down_2"_msg};
    CHECK(english_of({sorted.begin(), sorted.end()}) == "down\ngroup\nuser");
}

TEST_CASE("a message is stored as its English, with any ids beside it") {
    const WordingScope scope({"zh", true});
    CHECK(stored_form("n_job"_msg(1200)) ==
          R"({"why":"1,200 jobs","why_message":{"code":"n_job","arguments":["1200"]}})");
    CHECK(stored_form(verbatim("disk")) == R"({"why":"disk"})");
    Json object = Json::object();
    store_messages(object, "ours", {verbatim("disk"), "down_2"_msg});
    store_messages(object, "theirs", {verbatim("disk")});
    CHECK(object.print() ==
          R"({"ours":["disk","down"],"ours_message":["disk",{"code":"down_2","arguments":[]}],)"
          R"("theirs":["disk"]})");
}

TEST_CASE("any message comes back from a file with all its wordings") {
    Chance chance(22);
    for (int round = 0; round < 500; ++round) {
        const WordingScope scope(chance.pick<Wording>({{"en"}, {"zh"}, {"zh", true}}));
        std::vector<Message> messages(static_cast<size_t>(chance.between(0, 3)));
        std::ranges::generate(messages, [&] { return random_message(chance, 4); });
        Json object = Json::object();
        store_messages(object, "why", messages);
        CAPTURE(object.print());
        const std::vector<Message> read = read_whys(object.print());
        REQUIRE(read.size() == messages.size());
        for (size_t i = 0; i < read.size(); ++i) {
            REQUIRE(faces_of(read[i]) == faces_of(messages[i]));
            REQUIRE(stored_form(read[i]) == stored_form(messages[i]));
            REQUIRE(faces_of(read_why(stored_form(messages[i]))) == faces_of(messages[i]));
        }
    }
}

TEST_CASE("a file with no ids gives its English") {
    CHECK(faces_of(read_why(R"({"why":"drained"})")) == faces_of(verbatim("drained")));
    CHECK(read_why(R"({"why":null})").empty());
    CHECK(read_why("{}").empty());
    const std::vector<Message> read = read_whys(R"({"why":["drained","2 jobs"]})");
    CHECK(english_of(read) == "drained\n2 jobs");
    CHECK(codes_of(read).print() == R"(["text","text"])");
    CHECK(read_whys("{}").empty());
}

TEST_CASE("ids that do not give the stored English are passed over") {
    const std::string ids =
        GENERATE(R"({"code":"of_a_later_version","arguments":["2"]})",
                 R"({"code":"capitalised","arguments":[{"code":"of_a_later_version","arguments":["2"]}]})",
                 R"({"code":"n_node","arguments":["2"]})", R"({"code":"n_job","arguments":["3"]})",
                 R"({"code":"n_job","arguments":[2]})", R"({"code":"n_job","arguments":"2"})",
                 R"({"code":"n_job"})", R"({"code":"clauses","arguments":["2"," "]})",
                 R"({"code":"text","arguments":["3 jobs"]})", R"({"code":7})", R"("3 jobs")", "[]", "null");
    CAPTURE(ids);
    const auto plain = faces_of(verbatim("2 jobs"));
    CHECK(faces_of(read_why(R"({"why":"2 jobs","why_message":)" + ids + "}")) == plain);

    // The second has sound ids, and the third has none.
    const std::vector<Message> read = read_whys(R"({"why":["2 jobs","down","2 jobs"],"why_message":[)" + ids +
                                                R"(,{"code":"down_2","arguments":[]}]})");
    REQUIRE(read.size() == 3);
    CHECK(faces_of(read[0]) == plain);
    CHECK(faces_of(read[1]) == faces_of("down_2"_msg));
    CHECK(faces_of(read[2]) == plain);
}

TEST_CASE("a coded message is read back if its code gives its English") {
    const auto read_back = [](const Message& message) {
        const std::string json = message.coded().set("error", message.english()).print();
        return coded_message(parse_json(json).get(), "error");
    };
    const Message failure = "cannot_run"_msg("ssh", "exit_status"_msg(255));
    CHECK(read_back(failure).coded().print() == failure.coded().print());
    CHECK(read_back(about("gpu07", failure)).code() == "cannot_run");
    CHECK(faces_of(read_back(verbatim("disk"))) == faces_of(verbatim("disk")));
    CHECK(read_back(about("gpu07", failure)).english() == "gpu07: cannot run ssh: exit status 255");
}

TEST_CASE("stored ids cannot make a message longer than its stored English") {
    for (const std::string id : {"{0}{0}{0}{0}{0}{0}{0}{0}", "secrets_open_to_everyone"}) {
        std::string tree = R"("a")";
        for (int depth = 0; depth < 60; ++depth) {
            tree = R"({"code":")" + id + R"(","arguments":[)" + tree + "]}";
        }
        const Message read =
            stored_message(parse_json(R"({"text":"a","text_message":)" + tree + "}").get(), "text");
        CHECK((read.english() == "a" && read.code() == "text"));
    }
}

TEST_CASE("a script can name only the messages that the catalogue has") {
    CHECK(faces_of(message_named("cannot_run", {"{1}", "user"})) ==
          faces_of("cannot_run"_msg("{1}", "user")));
    for (const std::string id : {"", "no_such_id", "{0}", "text", "clauses", "field\x04gpus"}) {
        CAPTURE(id);
        CHECK(message_named(id, {"a"}).empty());
    }
}

TEST_CASE("a message that is too deep to read back keeps its English") {
    Message message = "drained"_msg;
    for (int depth = 1; depth < 40; ++depth) {
        message = "log_error"_msg(message);
        const Message read = read_why(stored_form(message));
        REQUIRE(read.english() == message.english());
        REQUIRE(read.has("drained"_msg) == (depth < 16));
    }
}

}  // namespace gpu_report::test
