#include "reporter/messages/catalogue.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "tests/unit/helpers.h"
#include "tests/unit/messages/mo_file.h"

namespace gpu_report::test {
namespace {

const std::map<std::string, std::string>& few_entries() {
    static const std::map<std::string, std::string> entries{{"", "Language: nb\n"},
                                                            {"group", "gruppe"},
                                                            {"n_job", "{0:,} {0:jobb|jobber}"},
                                                            {"user", "bruker"},
                                                            {in_context("field", "gpus"), "GPU-er"},
                                                            {in_context("field", "mem"), "Minne"},
                                                            {in_context("page", "user"), "deg"}};
    return entries;
}

// Reads all that a catalogue of these bytes gives. False if they are refused.
bool opens_within_bounds(const std::string& file) {
    // With no spare room after it, so that a sanitizer sees any read past the end.
    const std::vector<char> bytes(file.begin(), file.end());
    const auto catalogue = Catalogue::open({bytes.data(), bytes.size()});
    if (!catalogue) {
        return false;
    }
    const auto is_inside = [&](std::string_view text) {
        return text.empty() || (std::less_equal()(bytes.data(), text.data()) &&
                                std::less_equal()(text.data() + text.size(), bytes.data() + bytes.size()));
    };
    for (const char* context : {"", "field", "page"}) {
        for (const char* id : {"a", "gpus", "group", "mem", "n_job", "user", "zzz"}) {
            REQUIRE(is_inside(catalogue->find(id, context).value_or("")));
        }
        for (const auto& [id, words] : catalogue->entries(context)) {
            REQUIRE((is_inside(id) && is_inside(words)));
        }
    }
    return true;
}

}  // namespace

TEST_CASE("a catalogue finds each entry by its id and context") {
    const std::string file = mo_file(few_entries());
    const Catalogue catalogue = Catalogue::open(file).value();
    CHECK(catalogue.find("group") == "gruppe");
    CHECK(catalogue.find("user") == "bruker");
    CHECK(catalogue.find("user", "page") == "deg");
    CHECK(catalogue.find("gpus", "field") == "GPU-er");
    for (const char* id : {"", "a", "gpus", "use", "users", "zzz"}) {
        CAPTURE(id);
        CHECK(!catalogue.find(id));
    }
    CHECK(!catalogue.find("group", "page"));
    using Entries = std::vector<std::pair<std::string_view, std::string_view>>;
    CHECK(catalogue.entries("field") == Entries{{"gpus", "GPU-er"}, {"mem", "Minne"}});
    CHECK(catalogue.entries("fie").empty());
}

TEST_CASE("a catalogue of any size finds all that it has, and nothing between") {
    std::map<std::string, std::string> entries;
    for (int size = 0; size < 20; ++size) {
        const std::string file = mo_file(entries);
        const Catalogue catalogue = Catalogue::open(file).value();
        for (const auto& [id, words] : entries) {
            REQUIRE(catalogue.find(id) == words);
            REQUIRE(!catalogue.find(id + "_"));
        }
        // Bytes above 127 sort last.
        entries.emplace((size % 2 == 0 ? "id" : "键") + std::to_string(size), std::to_string(size));
    }
}

TEST_CASE("a catalogue that is cut short is never read past its end") {
    const std::string file = mo_file(few_entries());
    const size_t end_of_tables = 28 + 16 * few_entries().size();
    CHECK(opens_within_bounds(file));
    for (size_t size = 0; size < file.size(); ++size) {
        CAPTURE(size);
        const bool opens = opens_within_bounds(file.substr(0, size));
        // Before byte 12 it has no count of entries to fall short of.
        if (size < 4 || (size >= 12 && size < end_of_tables)) {
            CHECK(!opens);
        }
    }
}

TEST_CASE("a damaged catalogue is never read past its end") {
    const std::string file = mo_file(few_entries());
    const auto size = static_cast<uint32_t>(file.size());
    for (size_t at = 0; at + 4 <= file.size(); at += 4) {
        for (const uint32_t number : {0U, 1U, size - 1, size, size + 1, 1U << 29, 1U << 31, UINT32_MAX}) {
            CAPTURE(at, number);
            std::string damaged = file;
            std::memcpy(&damaged[at], &number, sizeof number);
            opens_within_bounds(damaged);
        }
    }
    Chance chance(21);
    int opened = 0;
    for (int round = 0; round < 1000; ++round) {
        CAPTURE(round);
        opened += opens_within_bounds(chance.mangle(file)) ? 1 : 0;
    }
    CHECK((opened > 500 && opened < 1000));
}

TEST_CASE("English and Chinese are built in, and English cannot be replaced") {
    CHECK(catalogue_of("en")->find("user") == "user");
    CHECK(catalogue_of("zh")->find("user") == "用户");
    CHECK(catalogue_of("x-none") == nullptr);
    add_language("en", mo_file(few_entries()));
    CHECK("user"_msg().english() == "user");
    CHECK("user"_msg().text({"en", true}) == "user");
}

TEST_CASE("a file that is no catalogue adds no language, and replaces none") {
    for (const char* bytes : {"", "msgid \"user\"\nmsgstr \"bruker\"\n"}) {
        CHECK(!add_language("x-refused", bytes));
        CHECK(!add_language("zh", bytes));
    }
    CHECK(std::ranges::count(languages(), "x-refused") == 0);
    CHECK("user"_msg().text({"zh"}) == "用户");
}

TEST_CASE("what a site's language lacks is in English") {
    REQUIRE(add_language("x-few", mo_file(few_entries())));
    CHECK(std::ranges::count(languages(), "x-few") == 1);
    const Wording few{"x-few"};
    CHECK("n_job"_msg(1).text(few) == "1 jobb");
    CHECK("n_job"_msg(1200).text(few) == "1,200 jobber");
    CHECK("there_no_here"_msg("group"_msg, "lab").text(few) == "there is no gruppe 'lab' here");
    CHECK(sentence(capitalised(joined({"user"_msg, "drained"_msg}, "; "))).text(few) == "Bruker; drained.");
    CHECK("give_one_not_both"_msg("mem", "nodes").text({"x-few", true}) == "give Minne or Nodes, not both");

    REQUIRE(add_language("x-few", mo_file({{"user", "brukar"}})));
    CHECK("user"_msg().text(few) == "brukar");
    CHECK("group"_msg().text(few) == "group");
}

TEST_CASE("a place that a site's entry gets wrong is shown as it is written") {
    const auto [entry, words] = GENERATE(table<std::string, std::string>({
        {"{1}, {0}, {1}", "b, a, b"},
        {"none", "none"},
        {"{0} {2}", "a {2}"},
        {"{2:,} {2:job|jobs} {1}", "{2:,} {2:job|jobs} b"},
        {"{-1} {99999999999999999999999}", "{-1} {99999999999999999999999}"},
        {"{} {:} {name} {0x}", "{} {:} {name} {0x}"},
        {"{{0}} }{1}{", "{a} }b{"},
        {"{0} {1", "a {1"},
        {"{0} {1:", "a {1:"},
        {"{0:} {1:unknown} {0:,} {0:|}.", "a b a ."},
    }));
    REQUIRE(add_language("x-places", mo_file({{"cannot_run", entry}})));
    CHECK("cannot_run"_msg("a", "b").text({"x-places"}) == words);
}

}  // namespace gpu_report::test
