#include "reporter/util/calendar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace gpu_report {
namespace {

using namespace std::chrono;

std::string date_text(Date date) {
    return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

// Of a number below 100.
void put_two_digits(char* place, unsigned number) {
    static constexpr auto k_pairs = [] {
        std::array<std::array<char, 2>, 100> pairs{};
        for (size_t i = 0; i < pairs.size(); ++i) {
            pairs.at(i) = {static_cast<char>('0' + i / 10), static_cast<char>('0' + i % 10)};
        }
        return pairs;
    }();
    std::memcpy(place, k_pairs[number].data(), 2);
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

// A list of jobs has millions of times, and fmt takes ten times as long.
IsoTime::IsoTime(Time time, const TimeZone& zone) : m_text(std::to_array("YYYY-MM-DDThh:mm:ss+hh:mm")) {
    const Seconds offset = zone.offset_at(time);
    const sys_seconds clock{seconds(time + offset)};
    const sys_days day = floor<days>(clock);
    const Date date(day);
    const auto year = static_cast<unsigned>(static_cast<int>(date.year()));
    const auto rest = static_cast<unsigned>((clock - day).count());
    const auto minutes_off = static_cast<unsigned>(std::abs(offset)) / 60;
    char* const text = m_text.data();
    put_two_digits(text, year / 100 % 100);
    put_two_digits(text + 2, year % 100);
    put_two_digits(text + 5, static_cast<unsigned>(date.month()));
    put_two_digits(text + 8, static_cast<unsigned>(date.day()));
    put_two_digits(text + 11, rest / 3600);
    put_two_digits(text + 14, rest / 60 % 60);
    put_two_digits(text + 17, rest % 60);
    text[19] = offset < 0 ? '-' : '+';
    put_two_digits(text + 20, minutes_off / 60);
    put_two_digits(text + 23, minutes_off % 60);
}

std::string format_iso(Time time, const TimeZone& zone) {
    return std::string(IsoTime(time, zone).text());
}

std::string format_local(Time time, const TimeZone& zone) {
    std::string text(IsoTime(time, zone).text().substr(0, 19));
    text[10] = ' ';
    return text;
}

std::string format_duration(Seconds duration) {
    const auto two_units = [&](Seconds large, const char* large_name, Seconds small, const char* small_name) {
        const Seconds rest = duration % large / small;
        std::string text = std::to_string(duration / large).append(large_name);
        return rest > 0 ? text.append(" ").append(std::to_string(rest)).append(small_name) : text;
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
