#include "reporter/support/calendar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cctz/time_zone.h>
#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <optional>

#include "reporter/support/error.h"
#include "reporter/support/words.h"
#include "spank/record/file.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

using namespace std::chrono;

thread_local std::optional<cctz::time_zone> threads_zone;

std::tm broken_down(Time time) {
    std::tm parts{};
    if (threads_zone) {
        const int offset = threads_zone->lookup(sys_seconds(seconds(time))).offset;
        const std::time_t shifted = time + offset;
        gmtime_r(&shifted, &parts);
        parts.tm_gmtoff = offset;
        return parts;
    }
    const std::time_t value = time;
    localtime_r(&value, &parts);
    return parts;
}

bool is_zone_file(const std::string& path) {
    const char* directory = std::getenv("TZDIR");
    const std::string base = directory != nullptr ? directory : "/usr/share/zoneinfo";
    return read_file(path.starts_with('/') ? path : base + "/" + path, 1 << 20)
        .value_or("")
        .starts_with("TZif");
}

std::string formatted(const char* format, Time time) {
    const std::tm parts = broken_down(time);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

Time current_time() {
    return ceil<seconds>(system_clock::now().time_since_epoch()).count();
}

// The C library silently takes UTC for a zone that it does not know.
bool is_time_zone(const std::string& name) {
    const size_t offset = name.find_first_of("0123456789");
    const bool is_posix_rule = offset != std::string::npos && offset >= 3 && name.find('/') > offset;
    return is_zone_file(name.starts_with(':') ? name.substr(1) : name) || is_posix_rule || name == "UTC" ||
           name == "GMT";
}

bool use_time_zone(const std::string& name) {
    if (!is_time_zone(name)) {
        return false;
    }
    setenv("TZ", name.c_str(), 1);
    tzset();
    return true;
}

ZoneScope::ZoneScope(const std::string& name) {
    if (name.empty() || name == time_zone_name()) {
        return;
    }
    // cctz would open any path, and remembers every name that it was given.
    const bool is_plain = !name.starts_with('/') && name.find_first_of(".:,") == std::string::npos &&
                          name.find("//") == std::string::npos;
    cctz::time_zone zone;
    if (!is_plain || !(name == "UTC" || is_zone_file(name)) || !cctz::load_time_zone(name, &zone)) {
        throw InputError(no_such_zone(name));
    }
    threads_zone = zone;
}

ZoneScope::~ZoneScope() {
    threads_zone.reset();
}

std::string no_such_zone(const std::string& name) {
    return quote(name) + " is not a time zone; give one such as Europe/Oslo or UTC";
}

std::string time_zone_name() {
    if (threads_zone) {
        return threads_zone->name();
    }
    const char* variable = std::getenv("TZ");
    std::string name = variable != nullptr ? variable : "/etc/localtime";
    name.erase(0, name.starts_with(':') ? 1 : 0);
    if (name.starts_with('/')) {
        std::array<char, PATH_MAX> target{};
        const std::string path =
            readlink(name.c_str(), target.data(), target.size() - 1) > 0 ? target.data() : name;
        const size_t at = path.find("zoneinfo/");
        name = at == std::string::npos ? formatted("%Z", current_time()) : path.substr(at + 9);
    }
    return name.empty() || name == "Etc/UTC" ? "UTC" : name;
}

Seconds utc_offset_at(Time time) {
    return broken_down(time).tm_gmtoff;
}

Date date_of(Time time) {
    return floor<days>(sys_seconds(seconds(time + utc_offset_at(time))));
}

Instants instants_of(Date date, Seconds since_midnight) {
    const Time clock = sys_seconds(sys_days(date)).time_since_epoch().count() + since_midnight;
    const Time before = clock - utc_offset_at(clock - k_day);
    const Time after = clock - utc_offset_at(clock + k_day);
    if (before == after || after + utc_offset_at(after) != clock) {
        return {before, before};
    }
    return {before + utc_offset_at(before) == clock ? before : after, after};
}

Date add_months(Date date, int months) {
    const year_month target = year_month(date.year(), date.month()) + std::chrono::months(months);
    return target / std::min(date.day(), (target / last).day());
}

Time start_of(CalendarUnit unit, Time time, int units_later) {
    Date date = date_of(time);
    if (unit == CalendarUnit::day) {
        date = sys_days(date) + days(units_later);
    } else if (unit == CalendarUnit::week) {
        date = sys_days(date) - (weekday(date) - Monday) + weeks(units_later);
    } else {
        const int length = unit == CalendarUnit::month ? 1 : unit == CalendarUnit::quarter ? 3 : 12;
        const int into_unit = (static_cast<int>(static_cast<unsigned>(date.month())) - 1) % length;
        date = add_months(date.year() / date.month() / 1, units_later * length - into_unit);
    }
    return instants_of(date, 0).earlier;
}

std::string name_of(CalendarUnit unit, Time time) {
    switch (unit) {
    case CalendarUnit::day:
        return formatted("%F", time);
    case CalendarUnit::week:
        return formatted("%G-W%V", time);
    case CalendarUnit::month:
        return formatted("%Y-%m", time);
    case CalendarUnit::quarter:
        return formatted("%Y-Q", time) + std::to_string(broken_down(time).tm_mon / 3 + 1);
    case CalendarUnit::year:
        break;
    }
    return formatted("%Y", time);
}

std::string format_iso(Time time) {
    std::string text = formatted("%FT%T%z", time);
    return text.insert(text.size() - 2, ":");
}

std::string format_local(Time time) {
    return formatted("%F %T", time);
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
