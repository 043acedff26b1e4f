#include "reporter/util/calendar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace gpu_report {
namespace {

using namespace std::chrono;

std::string date_text(Date date) {
    return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

void put_two_digits(std::string& text, size_t place, int64_t number) {
    text[place] = static_cast<char>('0' + number / 10 % 10);
    text[place + 1] = static_cast<char>('0' + number % 10);
}

// Fills in the first 19 characters. A list of jobs has millions of times, and fmt takes ten times as long.
std::string clock_text(Time time, Seconds offset, std::string text) {
    const sys_seconds clock{seconds(time + offset)};
    const sys_days day = floor<days>(clock);
    const Date date(day);
    const Seconds rest = (clock - day).count();
    put_two_digits(text, 0, static_cast<int>(date.year()) / 100);
    put_two_digits(text, 2, static_cast<int>(date.year()));
    put_two_digits(text, 5, static_cast<unsigned>(date.month()));
    put_two_digits(text, 8, static_cast<unsigned>(date.day()));
    put_two_digits(text, 11, rest / k_hour);
    put_two_digits(text, 14, rest % k_hour / k_minute);
    put_two_digits(text, 17, rest % k_minute);
    return text;
}

// A week belongs to the year of its Thursday.
std::string week_text(Date date) {
    const sys_days thursday = sys_days(date) - (weekday(date) - Monday) + days(3);
    const year its_year = Date(thursday).year();
    return fmt::format("{}-W{:02}", static_cast<int>(its_year),
                       (thursday - sys_days(its_year / 1 / 1)).count() / 7 + 1);
}

}  // namespace

Time current_time() {
    return ceil<seconds>(system_clock::now().time_since_epoch()).count();
}

Date date_of(Time time, const TimeZone& zone) {
    return floor<days>(sys_seconds(seconds(time + zone.offset_at(time))));
}

Instants instants_of(Date date, Seconds since_midnight, const TimeZone& zone) {
    const Time clock = sys_seconds(sys_days(date)).time_since_epoch().count() + since_midnight;
    const Time before = clock - zone.offset_at(clock - k_day);
    const Time after = clock - zone.offset_at(clock + k_day);
    if (before == after || after + zone.offset_at(after) != clock) {
        return {before, before};
    }
    return {before + zone.offset_at(before) == clock ? before : after, after};
}

Date add_months(Date date, int months) {
    const year_month target = year_month(date.year(), date.month()) + std::chrono::months(months);
    return target / std::min(date.day(), (target / last).day());
}

Time start_of(CalendarUnit unit, Time time, const TimeZone& zone, int units_later) {
    Date date = date_of(time, zone);
    if (unit == CalendarUnit::day) {
        date = sys_days(date) + days(units_later);
    } else if (unit == CalendarUnit::week) {
        date = sys_days(date) - (weekday(date) - Monday) + weeks(units_later);
    } else {
        const int length = unit == CalendarUnit::month ? 1 : unit == CalendarUnit::quarter ? 3 : 12;
        const int into_unit = (static_cast<int>(static_cast<unsigned>(date.month())) - 1) % length;
        date = add_months(date.year() / date.month() / 1, units_later * length - into_unit);
    }
    return instants_of(date, 0, zone).earlier;
}

std::string name_of(CalendarUnit unit, Time time, const TimeZone& zone) {
    const Date date = date_of(time, zone);
    switch (unit) {
    case CalendarUnit::day:
        return date_text(date);
    case CalendarUnit::week:
        return week_text(date);
    case CalendarUnit::month:
        return date_text(date).substr(0, 7);
    case CalendarUnit::quarter:
        return fmt::format("{}-Q{}", static_cast<int>(date.year()),
                           (static_cast<unsigned>(date.month()) + 2) / 3);
    case CalendarUnit::year:
        break;
    }
    return date_text(date).substr(0, 4);
}

std::string format_iso(Time time, const TimeZone& zone) {
    const Seconds offset = zone.offset_at(time);
    std::string text =
        clock_text(time, offset, offset < 0 ? "YYYY-MM-DDThh:mm:ss-hh:mm" : "YYYY-MM-DDThh:mm:ss+hh:mm");
    put_two_digits(text, 20, std::abs(offset) / k_hour);
    put_two_digits(text, 23, std::abs(offset) % k_hour / k_minute);
    return text;
}

std::string format_local(Time time, const TimeZone& zone) {
    return clock_text(time, zone.offset_at(time), "YYYY-MM-DD hh:mm:ss");
}

std::string format_duration(Seconds duration) {
    const auto two_units = [&](Seconds large, const char* large_name, Seconds small, const char* small_name) {
        const Seconds rest = duration % large / small;
        return fmt::format("{}{}", duration / large, large_name) +
               (rest > 0 ? fmt::format(" {}{}", rest, small_name) : "");
    };
    if (duration >= k_day) {
        return two_units(k_day, "d", k_hour, "h");
    }
    if (duration >= k_hour) {
        return two_units(k_hour, "h", k_minute, "min");
    }
    return duration >= k_minute ? two_units(k_minute, "min", 1, "s") : fmt::format("{}s", duration);
}

}  // namespace gpu_report
