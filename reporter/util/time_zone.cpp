#include "reporter/util/time_zone.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr Seconds k_max_utc_offset = 93'600;

// Takes the parts of a POSIX rule from the front of its text.
struct RuleReader {
    std::string_view rest;
    bool is_valid = true;

    bool skip(char wanted) {
        const bool is_there = rest.starts_with(wanted);
        rest.remove_prefix(is_there ? 1 : 0);
        return is_there;
    }
    void expect(char wanted) { is_valid = skip(wanted) && is_valid; }
    std::string_view take(std::string_view characters) {
        const std::string_view taken = rest.substr(0, rest.find_first_not_of(characters));
        rest.remove_prefix(taken.size());
        return taken;
    }
    unsigned number(unsigned least, unsigned most) {
        const auto value = parse_number<unsigned>(take("0123456789"));
        is_valid = is_valid && value >= least && value <= most;
        return value.value_or(0);
    }
    std::string_view abbreviation() {
        const std::string letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        const bool is_quoted = skip('<');
        const std::string_view name = take(is_quoted ? letters + "0123456789+-" : letters);
        is_valid = name.size() >= 3 && is_valid;
        if (is_quoted) {
            expect('>');
        }
        return name;
    }
    Seconds clock(unsigned most_hours) {
        const bool is_negative = !skip('+') && skip('-');
        Seconds total = Seconds{number(0, most_hours)} * 3600;
        for (Seconds unit = 60; unit > 0 && skip(':'); unit /= 60) {
            total += number(0, 59) * unit;
        }
        return is_negative ? -total : total;
    }
    PosixRule::Change change() {
        PosixRule::Change change;
        if (skip('M')) {
            change.month = number(1, 12);
            expect('.');
            change.week = number(1, 5);
            expect('.');
            change.day = number(0, 6);
        } else {
            change.form = skip('J') ? 'J' : 'n';
            change.day = number(change.form == 'J' ? 1 : 0, 365);
        }
        change.clock = skip('/') ? clock(167) : change.clock;
        return change;
    }
};

// Where the parts of one of a TZif file's two blocks begin. The first has times of 4 bytes, the second of 8.
struct TzifBlock {
    TzifBlock(std::string_view file, size_t header, size_t width) : bytes(file), times(header + 44) {
        const auto count = [&](size_t field) -> size_t {
            return static_cast<uint32_t>(number(header + 20 + 4 * field, 4));
        };
        time_count = count(3);
        type_count = count(4);
        type_indices = times + time_count * width;
        types = type_indices + time_count;
        end = types + type_count * 6 + count(5) + count(2) * (width + 4) + count(1) + count(0);
    }

    // Signed and big-endian, and 0 outside the file.
    int64_t number(size_t at, size_t width) const {
        uint64_t value = at < bytes.size() && (bytes[at] & 0x80) != 0 ? UINT64_MAX : 0;
        for (const char byte : bytes.substr(std::min(at, bytes.size()), width)) {
            value = value << 8 | static_cast<unsigned char>(byte);
        }
        return static_cast<int64_t>(value);
    }

    std::string_view bytes;
    size_t times = 0, time_count = 0, type_indices = 0, types = 0, type_count = 0, end = 0;
};

bool is_utc_offset(Seconds offset) {
    return offset >= -k_max_utc_offset && offset <= k_max_utc_offset;
}

}  // namespace

Time PosixRule::Change::local_time_in(int year) const {
    namespace chrono = std::chrono;
    const chrono::year whole(year);
    chrono::sys_days date = chrono::sys_days(whole / 1 / 1) + chrono::days(day);
    if (form == 'M') {
        const auto its_month = whole / chrono::month(month);
        date = week == 5 ? chrono::sys_days(its_month / chrono::weekday(day)[chrono::last])
                         : chrono::sys_days(its_month / chrono::weekday(day)[week]);
    } else if (form == 'J' && (day < 60 || !whole.is_leap())) {
        date -= chrono::days(1);
    }
    return chrono::sys_seconds(date).time_since_epoch().count() + clock;
}

std::optional<PosixRule> PosixRule::parse(std::string_view text) {
    RuleReader reader{text};
    PosixRule rule;
    rule.text = text;
    rule.standard_name = reader.abbreviation();
    rule.standard = -reader.clock(24);
    if (!reader.rest.empty()) {
        rule.summer_name = reader.abbreviation();
        const bool has_offset = !reader.rest.empty() && !reader.rest.starts_with(',');
        rule.summer = has_offset ? -reader.clock(24) : rule.standard + 3600;
        for (Change* change : {&rule.start, &rule.end}) {
            if (reader.skip(',') && !reader.rest.empty()) {
                *change = reader.change();
            }
        }
    }
    return reader.is_valid && reader.rest.empty() ? std::optional(std::move(rule)) : std::nullopt;
}

Seconds PosixRule::offset_at(Time time) const {
    namespace chrono = std::chrono;
    if (!summer) {
        return standard;
    }
    const chrono::year_month_day date = floor<chrono::days>(chrono::sys_seconds(chrono::seconds(time)));
    const Time from = start.local_time_in(static_cast<int>(date.year())) - standard;
    const Time to = end.local_time_in(static_cast<int>(date.year())) - *summer;
    const bool is_summer = from <= to ? time >= from && time < to : time >= from || time < to;
    return is_summer ? *summer : standard;
}

std::optional<TimeZone> TimeZone::from_rule(std::string_view text) {
    Offsets zone;
    zone.rule = PosixRule::parse(text);
    return zone.rule ? with(std::move(zone)) : std::nullopt;
}

std::optional<TimeZone> TimeZone::from_tzif(std::string_view file) {
    const TzifBlock first(file, 0, 4);
    const bool has_second = first.end < file.size();
    const size_t width = has_second ? 8 : 4;
    const TzifBlock block = has_second ? TzifBlock(file, first.end, width) : first;
    if (!file.starts_with("TZif") || block.end > file.size() || block.type_count == 0) {
        return std::nullopt;
    }
    Offsets zone;
    zone.offsets.front() = block.number(block.types, 4);
    for (size_t i = 0; i < block.time_count; ++i) {
        const Time time = block.number(block.times + i * width, width);
        const size_t type = static_cast<unsigned char>(file[block.type_indices + i]);
        if (type >= block.type_count) {
            return std::nullopt;
        }
        if (time > 0) {
            zone.changes.push_back(time);
            zone.offsets.emplace_back();
        }
        zone.offsets.back() = block.number(block.types + type * 6, 4);
    }
    zone.rule = PosixRule::parse(trim(file.substr(block.end)));
    return with(std::move(zone));
}

std::optional<TimeZone> TimeZone::from_table(std::string_view text) {
    const auto parts = split(text, ";");
    Offsets zone;
    zone.rule = PosixRule::parse(parts.front());
    zone.offsets.clear();
    for (size_t i = 1; i < parts.size(); ++i) {
        const auto number = parse_number<int64_t>(parts[i]);
        if (!number) {
            return std::nullopt;
        }
        (i % 2 == 1 ? zone.offsets : zone.changes).push_back(*number);
    }
    return zone.rule || parts.front().empty() ? with(std::move(zone)) : std::nullopt;
}

std::string TimeZone::table() const {
    const auto& [changes, seconds, rule] = offsets();
    std::string text = (rule ? rule->text : "") + ";" + std::to_string(seconds.front());
    for (size_t i = 0; i < changes.size(); ++i) {
        text += ";" + std::to_string(changes[i]) + ";" + std::to_string(seconds[i + 1]);
    }
    return text;
}

void TimeZone::set_name(std::string name) {
    m_name = std::move(name);
    if (m_name.empty()) {
        const Seconds offset = offset_at(std::time(nullptr));
        const std::optional<PosixRule>& rule = offsets().rule;
        m_name = rule && offset == rule->standard ? rule->standard_name
                 : rule && offset == rule->summer ? rule->summer_name
                                                  : "local time";
    }
}

Seconds TimeZone::offset_at(Time time) const {
    const auto& [changes, seconds, rule] = offsets();
    const auto passed = static_cast<size_t>(std::ranges::upper_bound(changes, time) - changes.begin());
    return rule && passed == changes.size() ? rule->offset_at(time) : seconds[passed];
}

std::optional<TimeZone> TimeZone::with(Offsets offsets) {
    if (offsets.offsets.size() != offsets.changes.size() + 1 || !std::ranges::is_sorted(offsets.changes) ||
        !std::ranges::all_of(offsets.offsets, is_utc_offset)) {
        return std::nullopt;
    }
    TimeZone zone;
    zone.m_offsets = std::make_shared<const Offsets>(std::move(offsets));
    return zone;
}

const TimeZone::Offsets& TimeZone::offsets() const {
    static const Offsets of_utc;
    return m_offsets ? *m_offsets : of_utc;
}

}  // namespace gpu_report
