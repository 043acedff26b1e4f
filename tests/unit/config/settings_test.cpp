#include "reporter/config/settings.h"

#include "reporter/util/zone_lookup.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

using Catch::Contains;

Settings read(std::string_view text) {
    Settings settings;
    apply_config(parse_ini(text, "/etc/x.conf"), settings);
    return settings;
}

}  // namespace

TEST_CASE("a sidecar's address needs no scheme") {
    Settings settings;
    apply_config(parse_ini("sidecar = login1:8080\n", "conf"), settings);
    CHECK(settings.sidecar_url == "http://login1:8080");
}

TEST_CASE("a config reads the same however it was saved") {
    const std::string text =
        GENERATE(as<std::string>{}, "[general]\nstate_dir = /a b\nmax_open_run=\u00A02d\n",
                 "\xEF\xBB\xBF[General]\r\n\r\nSTATE_DIR: /a b  # here\r\n; so\r\nMax_Open_Run = 48H",
                 "state_dir=\"/a b\"\n   max_open_run = 2d ; two\n",
                 "  [ general ]\n\tstate_dir = /a b\n\tmax_open_run = 2d\n");
    const Settings settings = read(text);
    CHECK(settings.state_dir == "/a b");
    CHECK(settings.max_open_run == 2 * k_day);
}

TEST_CASE("long lines, long section names and continued values are whole") {
    const std::string long_text(5000, 'x');
    const auto entries = parse_ini("[" + long_text + "]\nkey = " + long_text + "\nlist = a,\n  b\n", "f");
    REQUIRE(entries.size() == 2);
    CHECK(entries[0].section == long_text);
    CHECK(entries[0].value == long_text);
    CHECK(entries[1].value == "a,\nb");
}

TEST_CASE("quotes keep a semicolon, and only a deeper line that is no setting continues a value") {
    const auto entries =
        parse_ini("  a = \"x ; y\" ; note\n  b: 1\n    c: 2 # note\n\n    d = 3\n  [s]\n e =\n", "f");
    REQUIRE(entries.size() == 4);
    CHECK(entries[0].value == "x ; y");
    CHECK(entries[1].value == "1\nc: 2");
    CHECK(std::tie(entries[2].key, entries[2].place) == std::tuple("d", "f:5"));
    CHECK(std::tie(entries[3].section, entries[3].value) == std::tuple("s", ""));
}

TEST_CASE("a bad config names its line and the fix") {
    CHECK_THROWS_WITH(read("\nstate_dri = /a\n"),
                      Contains("x.conf:2") && Contains("Did you mean 'state_dir'"));
    CHECK_THROWS_WITH(read("[general\n"), Contains("x.conf:1"));
    CHECK_THROWS_WITH(read("[price]\na100 = 1\n"), Contains("Did you mean 'prices'"));
    CHECK_THROWS_WITH(read("[prices]\na100 = 2,50\n"), Contains("x.conf:2") && Contains("2.50"));
    CHECK_THROWS_WITH(read("[prices]\na100 = nan\n"), Contains("plain number"));
    CHECK_THROWS_WITH(read("[prices]\na100 = 1\nA100 = 2\n"), Contains("second time"));
    CHECK_THROWS_WITH(read("[prices from july]\na100 = 1\n"), Contains("2026-07-01"));
    CHECK_THROWS_WITH(read("[budget lab]\nyear = 1\n"), Contains("[budget account NAME]"));
}

TEST_CASE("the most specific price in force applies") {
    const PriceList list = read(
                               "timezone = UTC\n[prices]\ncurrency = EUR\na100 = 2\n[prices from "
                               "2026-07-01]\na100 = 3\nh100 = 5\n"
                               "[prices partition short]\n* = 1\n[prices qos free from 2026-01-01]\n* = 0\n")
                               .prices;
    const Time july = parse_time("2026-07-01", 0, machine_time_zone()).value();
    CHECK(list.price_at(july - 1, Resource::gpu, "A100", "gpu", "")->per_hour == 2);
    CHECK(list.price_at(july, Resource::gpu, "a100", "gpu", "")->per_hour == 3);
    CHECK(list.price_at(july - 1, Resource::gpu, "h100", "gpu", "") == nullptr);
    CHECK(list.price_at(july, Resource::gpu, "h100", "short", "")->per_hour == 1);
    CHECK(list.price_at(july, Resource::gpu, "h100", "short", "free")->per_hour == 0);
}

}  // namespace gpu_report::test
