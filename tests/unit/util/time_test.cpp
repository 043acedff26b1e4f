#include <array>
#include <cstdlib>
#include <ctime>

#include "reporter/util/error.h"
#include "reporter/util/time_text.h"
#include "reporter/util/zone_lookup.h"
#include "spank/base/file.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

Time at(const char* text, const TimeZone& zone) {
    return parse_timestamp(text, zone).value().earlier;
}

void set_zone_of_c_library(const std::string& zone) {
    setenv("TZ", zone.c_str(), 1);
    tzset();
}

std::string text_of_c_library(std::time_t time) {
    std::tm parts{};
    std::array<char, 64> text{};
    std::string all(text.data(),
                    std::strftime(text.data(), text.size(), "%G-W%V %FT%T%z", localtime_r(&time, &parts)));
    return all.insert(all.size() - 2, ":");
}

// At random times of 1971 to 2099, and to the second at each change that lies between two of them.
void require_clock_of_c_library(const std::string& zone, Chance& chance) {
    CAPTURE(zone);
    set_zone_of_c_library(zone);
    const TimeZone ours = read_portable_zone(to_portable_text(find_time_zone(zone).value()));
    const auto expected_at = [](std::time_t time) {
        std::tm parts{};
        return localtime_r(&time, &parts)->tm_gmtoff;
    };
    for (int round = 0; round < 20; ++round) {
        Time before = chance.between(366, 47'000) * k_day + chance.between(0, 86'399);
        Time after = before + 180 * k_day;
        while (after - before > 1) {
            const Time middle = (before + after) / 2;
            (expected_at(middle) == expected_at(before) ? before : after) = middle;
        }
        CAPTURE(before);
        REQUIRE(std::pair(ours.offset_at(before), ours.offset_at(after)) ==
                std::pair(expected_at(before), expected_at(after)));
        REQUIRE(name_of(CalendarUnit::week, after, ours) + " " + format_iso(after, ours) ==
                text_of_c_library(after));
    }
}

std::string random_posix_rule(Chance& chance) {
    const auto number = [&](int low, int high) { return std::to_string(chance.between(low, high)); };
    const auto clock = [&](int hours) {
        return chance.pick<std::string>({"", "+", "-"}) + number(0, hours) +
               chance.pick<std::string>({"", "", ":30", ":05:09"});
    };
    const auto change = [&] {
        const std::string in_month = "M" + number(1, 12) + "." + number(1, 5) + "." + number(0, 6);
        return "," + chance.pick<std::string>({in_month, "J" + number(1, 365), number(0, 365)}) +
               (chance.one_in(2) ? "/" + clock(167) : "");
    };
    const std::string standard = chance.pick<std::string>({"UTC", "<+03>", "Local"}) + clock(23);
    return chance.one_in(5) ? standard
                            : standard + "DST" + (chance.one_in(2) ? clock(23) : "") + change() + change();
}

}  // namespace

TEST_CASE("times are read as people write them") {
    const TimeZone zone = find_time_zone("Europe/Oslo").value();
    const Time now = at("2026-03-31 12:00", zone);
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
    CHECK(format_iso(parse_time(text, now, zone).value(), zone) == expected);
}

TEST_CASE("what is not a time, or could be two, is refused") {
    const TimeZone zone;
    for (const char* text : {"", "30", "30m", "d", "-5d", "1.5d", "2026-02-30", "01/02/2026",
                             "2026-01-05 25:00", "now-", "99999999999d", "2026-01-05x"}) {
        CAPTURE(text);
        CHECK(!parse_time(text, k_t0, zone));
    }
    CHECK(!find_time_zone("Europe/Olso"));
    CHECK(!find_time_zone("europe"));
    CHECK(find_time_zone("europe/OSLO").value().table() == find_time_zone("Europe/Oslo").value().table());
    CHECK(find_time_zone("europe/OSLO").value().name() == "Europe/Oslo");
    CHECK(find_time_zone("utc").value().name() == "UTC");
}

TEST_CASE("periods have the bounds of the local calendar") {
    const TimeZone zone = find_time_zone("America/New_York").value();
    const Time now = at("2026-01-15 09:00", zone);
    CHECK(parse_period("2026-q1", now, zone) == Window{at("2026-01-01", zone), at("2026-04-01", zone)});
    CHECK(parse_period("last-month", now, zone) == Window{at("2025-12-01", zone), at("2026-01-01", zone)});
    CHECK(parse_period("last-quarter", now, zone) == Window{at("2025-10-01", zone), at("2026-01-01", zone)});
    CHECK(parse_period("2026-W01", now, zone) == Window{at("2025-12-29", zone), at("2026-01-05", zone)});
    CHECK(parse_period("2026-03-08", now, zone).value().length() == 23 * k_hour);
    CHECK(parse_period("2026-11", now, zone).value().length() == 30 * k_day + k_hour);
    for (const char* text : {"2026-Q5", "2026-Q0", "2026-13", "2025-W53", "next-month"}) {
        CHECK(!parse_period(text, now, zone));
    }
}

TEST_CASE("calendar units tile time in every zone") {
    Chance chance(4);
    for (const char* name : {"UTC", "Europe/Oslo", "America/Santiago", "America/Havana",
                             "Australia/Lord_Howe", "Asia/Kathmandu"}) {
        const TimeZone zone = find_time_zone(name).value();
        for (int round = 0; round < 3000; ++round) {
            const Time time = k_t0 + chance.between(0, 366 * 24) * k_hour + chance.between(0, 3599);
            const auto unit = static_cast<CalendarUnit>(chance.one_in(2) ? 0 : chance.between(1, 4));
            const Window window = unit_around(unit, time, zone);
            CAPTURE(name, time, unit);
            REQUIRE((window.from <= time && time < window.to));
            REQUIRE(name_of(unit, window.from, zone) == name_of(unit, window.to - 1, zone));
            REQUIRE(name_of(unit, window.from, zone) != name_of(unit, window.from - 1, zone));
            REQUIRE(parse_period(name_of(unit, time, zone), 0, zone) == window);
            REQUIRE(parse_time(format_iso(time, zone), 0, zone) == time);
        }
    }
}

TEST_CASE("every zone of the database, and every POSIX rule, has the C library's clock") {
    Chance chance(5);
    int zones = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator("/usr/share/zoneinfo")) {
        const std::string name = entry.path().lexically_relative("/usr/share/zoneinfo");
        if (!name.starts_with("right/") && read_file(entry.path()).value_or("").starts_with("TZif")) {
            require_clock_of_c_library(name, chance);
            ++zones;
        }
    }
    CHECK(zones > 300);
    for (int round = 0; round < 500; ++round) {
        require_clock_of_c_library(random_posix_rule(chance), chance);
    }
}

TEST_CASE("a zone in a file of the caller's travels as a table, and a damaged one is read safely") {
    Chance chance(6);
    const TemporaryDirectory directory;
    const std::string oslo = read_file("/usr/share/zoneinfo/Europe/Oslo").value();
    const std::string path = directory.write("copy", oslo);
    require_clock_of_c_library(":" + path, chance);
    CHECK_THROWS_AS(read_portable_zone(path), InputError);
    CHECK_THROWS_AS(read_portable_zone("../../.." + path), InputError);
    for (const char* text : {"x;", "x;;", "x;;0;5", "x;;999999", "x;;0;9;0;5;0", "x;rule;0", "\x1b[2J;;0",
                             "AB1", "UTC25", "CET-1CEST,M13.1.0,M3.1.0"}) {
        CAPTURE(text);
        CHECK_THROWS_AS(read_portable_zone(text), InputError);
    }
    for (int round = 0; round < 300; ++round) {
        if (const auto zone = TimeZone::from_tzif(chance.mangle(oslo))) {
            REQUIRE(TimeZone::from_table(zone->table()).value().offset_at(k_t0) == zone->offset_at(k_t0));
        }
    }
}

TEST_CASE("the machine's zone does not follow TZ") {
    const Seconds offset = machine_time_zone().offset_at(k_t0);
    set_zone_of_c_library("UTC-3:07");
    CHECK(machine_time_zone().offset_at(k_t0) == offset);
}

TEST_CASE("a copy of a zone's file is named by its abbreviation") {
    const TemporaryDirectory directory;
    const std::string path = directory.write("copy", read_file("/usr/share/zoneinfo/Asia/Tokyo").value());
    CHECK(find_time_zone(path).value().name() == "JST");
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
