#include "reporter/support/time_text.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

Time at(const char* text) {
    return parse_timestamp(text).value().earlier;
}

}  // namespace

TEST_CASE("times are read as people write them") {
    REQUIRE(use_time_zone("Europe/Oslo"));
    const Time now = at("2026-03-31 12:00");
    const auto [text, expected] =
        GENERATE(table<std::string, std::string>({{"now", "2026-03-31T12:00:00+02:00"},
                                                  {"12h", "2026-03-31T00:00:00+02:00"},
                                                  {"30d", "2026-03-01T11:00:00+01:00"},
                                                  {"2W", "2026-03-17T11:00:00+01:00"},
                                                  {"1mo", "2026-02-28T12:00:00+01:00"},
                                                  {"1y", "2025-03-31T12:00:00+02:00"},
                                                  {"now-30days", "2026-03-01T11:00:00+01:00"},
                                                  {"now-90", "2026-03-31T11:58:30+02:00"},
                                                  {"now+1hour", "2026-03-31T13:00:00+02:00"},
                                                  {"yesterday", "2026-03-30T00:00:00+02:00"},
                                                  {"2026-01-05", "2026-01-05T00:00:00+01:00"},
                                                  {"2026-02", "2026-02-01T00:00:00+01:00"},
                                                  {" 2026-01-05T14:00:09 ", "2026-01-05T14:00:09+01:00"},
                                                  {"2026-01-05T14:00Z", "2026-01-05T15:00:00+01:00"},
                                                  {"2026-01-05 14:00:00-05:30", "2026-01-05T20:30:00+01:00"},
                                                  {"2026-03-29 02:30", "2026-03-29T03:30:00+02:00"},
                                                  {"2026-10-25 02:30", "2026-10-25T02:30:00+02:00"}}));
    CAPTURE(text);
    CHECK(format_iso(parse_time(text, now).value()) == expected);
}

TEST_CASE("what is not a time, or could be two, is refused") {
    for (const char* text : {"", "30", "30m", "d", "-5d", "1.5d", "2026-02-30", "01/02/2026",
                             "2026-01-05 25:00", "now-", "99999999999d", "2026-01-05x"}) {
        CAPTURE(text);
        CHECK(!parse_time(text, k_t0));
    }
    CHECK(!use_time_zone("Europe/Olso"));
}

TEST_CASE("periods have the bounds of the local calendar") {
    REQUIRE(use_time_zone("America/New_York"));
    const Time now = at("2026-01-15 09:00");
    CHECK(parse_period("2026-q1", now) == Window{at("2026-01-01"), at("2026-04-01")});
    CHECK(parse_period("last-month", now) == Window{at("2025-12-01"), at("2026-01-01")});
    CHECK(parse_period("last-quarter", now) == Window{at("2025-10-01"), at("2026-01-01")});
    CHECK(parse_period("2026-W01", now) == Window{at("2025-12-29"), at("2026-01-05")});
    CHECK(parse_period("2026-03-08", now).value().length() == 23 * k_hour);
    CHECK(parse_period("2026-11", now).value().length() == 30 * k_day + k_hour);
    for (const char* text : {"2026-Q5", "2026-Q0", "2026-13", "2025-W53", "next-month"}) {
        CHECK(!parse_period(text, now));
    }
}

TEST_CASE("calendar units tile time in every zone") {
    Chance chance(4);
    for (const char* zone : {"UTC", "Europe/Oslo", "America/Santiago", "America/Havana",
                             "Australia/Lord_Howe", "Asia/Kathmandu"}) {
        REQUIRE(use_time_zone(zone));
        for (int round = 0; round < 3000; ++round) {
            const Time time = k_t0 + chance.between(0, 366 * 24) * k_hour + chance.between(0, 3599);
            const auto unit = static_cast<CalendarUnit>(chance.one_in(2) ? 0 : chance.between(1, 4));
            const Window window = unit_around(unit, time);
            CAPTURE(zone, time, unit);
            REQUIRE((window.from <= time && time < window.to));
            REQUIRE(name_of(unit, window.from) == name_of(unit, window.to - 1));
            REQUIRE(name_of(unit, window.from) != name_of(unit, window.from - 1));
            REQUIRE(parse_period(name_of(unit, time), 0) == window);
            REQUIRE(parse_time(format_iso(time), 0) == time);
        }
    }
}

TEST_CASE("durations") {
    CHECK(parse_slurm_duration("5") == 300);
    CHECK(parse_slurm_duration("4:59") == 299);
    CHECK(parse_slurm_duration("1:00:00") == k_hour);
    CHECK(parse_slurm_duration("2-3") == 2 * k_day + 3 * k_hour);
    CHECK(parse_slurm_duration("2-17:56:34") == 237394);
    CHECK(!parse_slurm_duration("UNLIMITED"));
    CHECK(parse_duration("1h30m") == 5400);
    CHECK(!parse_duration("1mo"));
}

}  // namespace gpu_report::test
