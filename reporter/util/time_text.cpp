#include "reporter/util/time_text.h"

#include <algorithm>
#include <array>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

using namespace std::chrono;

class Cursor {
public:
    explicit Cursor(std::string_view text) : m_rest(trim(text)) {}

    bool done() const { return m_rest.empty(); }

    bool is_at_digit() const { return !done() && is_digit(m_rest.front()); }

    bool take(std::string_view word) {
        // Nearly all tries fail at the first character, in whatever case.
        const bool found = (word.empty() || (!done() && (m_rest.front() | ' ') == (word.front() | ' '))) &&
                           equals_ignoring_case(m_rest.substr(0, word.size()), word);
        m_rest.remove_prefix(found ? word.size() : 0);
        return found;
    }

    std::optional<int> number(size_t min_digits, size_t max_digits) {
        size_t digits = 0;
        int value = 0;
        for (; digits < max_digits && digits < m_rest.size() && is_digit(m_rest[digits]); ++digits) {
            value = value * 10 + (m_rest[digits] - '0');
        }
        m_rest.remove_prefix(digits);
        return digits >= min_digits ? std::optional(value) : std::nullopt;
    }

    std::string letters() {
        m_rest = trim(m_rest);
        const std::string_view word = m_rest.substr(0, m_rest.find_first_of("0123456789 "));
        m_rest = trim(m_rest.substr(word.size()));
        return to_lower(word);
    }

    // Punctuation, spaces and signs such as 年, but not the plus of an offset.
    std::string_view separator() {
        const auto* const end = std::ranges::find_if(
            m_rest, [](char c) { return c == '+' || is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z'); });
        const std::string_view taken(m_rest.begin(), end);
        m_rest.remove_prefix(taken.size());
        return taken;
    }

private:
    std::string_view m_rest;
};

std::optional<Date> make_date(std::optional<int> y, std::optional<int> m, std::optional<int> d) {
    if (!y || !m || !d || *y < 1970 || *y >= 2100) {
        return std::nullopt;
    }
    const Date date(year(*y), month(static_cast<unsigned>(*m)), day(static_cast<unsigned>(*d)));
    return date.ok() ? std::optional(date) : std::nullopt;
}

std::optional<Seconds> take_time_of_day(Cursor& cursor) {
    const int hour = cursor.number(1, 2).value_or(-1);
    const int minute = cursor.take(":") ? cursor.number(2, 2).value_or(-1) : -1;
    const int second = cursor.take(":") ? cursor.number(2, 2).value_or(-1) : 0;
    if (hour < 0 || minute < 0 || second < 0 || hour > 23 || minute > 59 || second > 59 ||
        (cursor.take(".") && !cursor.number(1, 9))) {
        return std::nullopt;
    }
    return hour * k_hour + minute * k_minute + second;
}

std::optional<Seconds> take_offset(Cursor& cursor) {
    cursor.take(" ");
    if (cursor.take("Z") || cursor.take("UTC") || cursor.take("GMT")) {
        return 0;
    }
    const int sign = cursor.take("+") ? 1 : cursor.take("-") ? -1 : 0;
    const auto hour = cursor.number(2, 2);
    const auto minute = cursor.take(":") || !cursor.done() ? cursor.number(2, 2) : 0;
    if (sign == 0 || !hour || !minute || *hour > 14 || *minute > 59) {
        return std::nullopt;
    }
    return sign * (*hour * k_hour + *minute * k_minute);
}

// What is left of the text may be an offset, and nothing else.
std::optional<Instants> instants_in(Cursor rest, std::optional<Date> date, std::optional<Seconds> time_of_day,
                                    const TimeZone& zone) {
    if (!date || !time_of_day) {
        return std::nullopt;
    }
    if (rest.done()) {
        return instants_of(*date, *time_of_day, zone);
    }
    const auto offset = take_offset(rest);
    if (!offset || !rest.done()) {
        return std::nullopt;
    }
    const Time time = sys_seconds(sys_days(*date)).time_since_epoch().count() + *time_of_day - *offset;
    return Instants{time, time};
}

std::optional<int> take_month_name(Cursor& cursor) {
    int number = 0;
    for (const std::string_view name : {"january", "february", "march", "april", "may", "june", "july",
                                        "august", "september", "october", "november", "december"}) {
        if (++number; cursor.take(name) || cursor.take(name.substr(0, 3))) {
            return number;
        }
    }
    return std::nullopt;
}

// Separators stand between all the parts or between none, or 2026-063, a day of the year, would be 3 June.
std::optional<Date> take_any_date(Cursor& cursor) {
    const auto y = cursor.number(4, 4);
    const bool is_compact = cursor.separator().empty();
    const size_t digits = is_compact ? 2 : 1;
    const auto named = cursor.is_at_digit() ? std::nullopt : take_month_name(cursor);
    const auto m = named ? named : cursor.number(digits, 2);
    return cursor.separator().empty() == is_compact ? make_date(y, m, cursor.number(digits, 2))
                                                    : std::nullopt;
}

std::optional<Seconds> take_any_time_of_day(Cursor& cursor) {
    int hour = cursor.number(1, 2).value_or(-1);
    const std::string_view mark = cursor.take("h") ? "m" : cursor.separator();
    const int minute = cursor.number(2, 2).value_or(-1);
    // Signs such as 時, 分 and 秒 differ from part to part. Other marks repeat, or they begin an offset.
    const bool has_signs = mark.size() > 1;
    Cursor ahead = cursor;
    const bool has_mark = has_signs ? !ahead.separator().empty() : ahead.take(mark);
    const auto second = has_mark ? ahead.number(2, 2) : std::nullopt;
    cursor = second ? ahead : cursor;
    if (has_signs) {
        cursor.separator();
    } else if (mark == "m") {
        cursor.take(second ? "s" : "m");
    } else if (second && cursor.take(".") && !cursor.number(1, 9)) {
        return std::nullopt;
    }
    if (const bool is_pm = cursor.take(" PM") || cursor.take("PM");
        is_pm || cursor.take(" AM") || cursor.take("AM")) {
        hour = hour >= 1 && hour <= 12 ? hour % 12 + (is_pm ? 12 : 0) : -1;
    }
    if (hour < 0 || minute < 0 || hour > 23 || minute > 59 || second > 59) {
        return std::nullopt;
    }
    return hour * k_hour + minute * k_minute + second.value_or(0);
}

struct Unit {
    std::string_view names;
    Seconds length;
    int months;
};

// A bare "m" is left out: it could mean minutes or months.
constexpr std::array<Unit, 7> k_units = {{{"s sec secs second seconds", 1, 0},
                                          {"min mins minute minutes", k_minute, 0},
                                          {"h hr hrs hour hours", k_hour, 0},
                                          {"d day days", k_day, 0},
                                          {"w week weeks", 7 * k_day, 0},
                                          {"mo month months", 0, 1},
                                          {"y year years", 0, 12}}};

struct Span {
    Seconds length = 0;
    int64_t months = 0;
};

std::optional<Span> take_span(Cursor& cursor, std::string_view meaning_of_m) {
    Span span;
    do {
        const auto count = cursor.number(1, 9);
        const std::string letters = cursor.letters();
        const std::string_view name = letters == "m" ? meaning_of_m : letters;
        const auto* const unit = std::ranges::find_if(k_units, [&](const Unit& candidate) {
            return std::ranges::count(split_words(candidate.names), name) > 0;
        });
        if (!count || unit == k_units.end()) {
            return std::nullopt;
        }
        span.length += *count * unit->length;
        span.months += int64_t{*count} * unit->months;
    } while (!cursor.done() && span.length <= k_max_time);
    return span.length <= k_max_time && span.months <= 1200 ? std::optional(span) : std::nullopt;
}

Time shifted(Time time, const Span& span, int direction, const TimeZone& zone) {
    if (span.months != 0) {
        const Seconds time_of_day = (time + zone.offset_at(time)) % k_day;
        time = instants_of(add_months(date_of(time, zone), static_cast<int>(span.months) * direction),
                           time_of_day, zone)
                   .earlier;
    }
    return std::clamp<Time>(time + span.length * direction, 0, k_max_time);
}

std::optional<Window> parse_numbered_period(Cursor cursor, const TimeZone& zone) {
    const auto y = cursor.number(4, 4);
    CalendarUnit unit = CalendarUnit::year;
    std::optional<Date> date = make_date(y, 1, 1);
    if (cursor.take("-Q") || cursor.take("Q")) {
        unit = CalendarUnit::quarter;
        date = make_date(y, cursor.number(1, 1).value_or(0) * 3, 1);
    } else if (cursor.take("-W")) {
        // Week 1 is the one that holds 4 January, and a week belongs to the year of its Thursday.
        unit = CalendarUnit::week;
        const sys_days fourth = sys_days(date.value_or(Date(sys_days()))) + days(3);
        const Date thursday =
            fourth - (weekday(fourth) - Monday) + days(3) + weeks(cursor.number(1, 2).value_or(0) - 1);
        date = date && thursday.year() == date->year() ? std::optional(thursday) : std::nullopt;
    } else if (cursor.take("-")) {
        const auto m = cursor.number(1, 2);
        unit = cursor.take("-") ? CalendarUnit::day : CalendarUnit::month;
        date = make_date(y, m, unit == CalendarUnit::day ? cursor.number(1, 2) : 1);
    }
    if (!date || !cursor.done()) {
        return std::nullopt;
    }
    return unit_around(unit, instants_of(*date, 0, zone).earlier, zone);
}

}  // namespace

std::optional<Instants> parse_timestamp(std::string_view text, const TimeZone& zone) {
    Cursor cursor(text);
    const auto y = cursor.number(4, 4);
    const auto m = cursor.take("-") || cursor.take("/") ? cursor.number(1, 2) : std::nullopt;
    const auto d = cursor.take("-") || cursor.take("/") ? cursor.number(1, 2) : std::nullopt;
    const auto date = make_date(y, m, d);
    const auto time_of_day = cursor.take("T") || cursor.take(" ") ? take_time_of_day(cursor) : 0;
    return instants_in(cursor, date, time_of_day, zone);
}

[[gnu::flatten]] std::optional<Instants> parse_year_first_time(std::string_view text, const TimeZone& zone) {
    Cursor cursor(text);
    const auto date = take_any_date(cursor);
    cursor.separator();
    cursor.take("T");
    const auto time_of_day = take_any_time_of_day(cursor);
    return instants_in(cursor, date, time_of_day, zone);
}

std::optional<Time> parse_time(std::string_view text, Time now, const TimeZone& zone) {
    if (const auto instants = parse_timestamp(text, zone)) {
        return std::max<Time>(instants->earlier, 0);
    }
    if (const auto period =
            parse_period(equals_ignoring_case(trim(text), "midnight") ? "today" : text, now, zone)) {
        return std::max<Time>(period->from, 0);
    }
    Cursor cursor(text);
    int direction = -1;
    std::optional<Span> span;
    if (!cursor.take("now")) {
        span = take_span(cursor, "");
    } else if (cursor.done()) {
        return now;
    } else if (cursor.take("-") || (direction = 1, cursor.take("+"))) {
        // In sacct's form, a bare number is seconds.
        Cursor bare = cursor;
        const auto count = bare.number(1, 9);
        span = count && bare.done() ? Span{*count, 0} : take_span(cursor, "");
    }
    return span ? std::optional(shifted(now, *span, direction, zone)) : std::nullopt;
}

std::optional<Seconds> parse_duration(std::string_view text) {
    Cursor cursor(text);
    const auto span = take_span(cursor, "min");
    return span && span->months == 0 ? std::optional(span->length) : std::nullopt;
}

std::optional<Seconds> parse_slurm_duration(std::string_view text) {
    Cursor cursor(text);
    const auto first = cursor.number(1, 9);
    const bool has_days = cursor.take("-");
    std::array<Seconds, 3> parts{};
    size_t count = 0;
    do {
        const auto part = count == 0 && !has_days ? first : cursor.number(1, 9);
        if (!first || !part) {
            return std::nullopt;
        }
        parts.at(count++) = *part;
    } while (count < parts.size() && cursor.take(":"));
    if (!cursor.done()) {
        return std::nullopt;
    }
    if (!has_days && count < 3) {
        return parts[0] * k_minute + parts[1];
    }
    return (has_days ? *first * k_day : 0) + parts[0] * k_hour + parts[1] * k_minute + parts[2];
}

std::optional<Window> parse_period(std::string_view text, Time now, const TimeZone& zone) {
    if (const auto ends = split(text, ".."); ends.size() == 2) {
        const auto first = parse_period(ends[0], now, zone);
        const auto last = parse_period(ends[1], now, zone);
        return first && last && first->from < last->to ? std::optional(Window{first->from, last->to})
                                                       : std::nullopt;
    }
    const std::string name = to_lower(trim(text));
    if (name == "today" || name == "yesterday") {
        return unit_around(CalendarUnit::day, now, zone, name == "today" ? 0 : -1);
    }
    if (name.starts_with("this-") || name.starts_with("last-")) {
        const auto unit = parse_calendar_unit(name.substr(5));
        return unit ? std::optional(unit_around(*unit, now, zone, name[0] == 't' ? 0 : -1)) : std::nullopt;
    }
    return parse_numbered_period(Cursor(name), zone);
}

std::optional<CalendarUnit> parse_calendar_unit(std::string_view text) {
    constexpr std::array<std::string_view, 5> k_names = {"day", "week", "month", "quarter", "year"};
    const auto* const found = std::ranges::find(k_names, to_lower(text));
    return found == k_names.end() ? std::nullopt
                                  : std::optional(static_cast<CalendarUnit>(found - k_names.begin()));
}

Window unit_around(CalendarUnit unit, Time time, const TimeZone& zone, int units_later) {
    return {start_of(unit, time, zone, units_later), start_of(unit, time, zone, units_later + 1)};
}

}  // namespace gpu_report
