// Dates and clock times in a zone that the caller gives. The C library's own zone is never used.
#pragma once

#include <array>
#include <chrono>
#include <string>
#include <string_view>

#include "reporter/util/time_zone.h"
#include "spank/base/time.h"

namespace gpu_report {

constexpr Seconds k_minute = 60;
constexpr Seconds k_hour = 3600;
constexpr Seconds k_day = 86400;

using Date = std::chrono::year_month_day;

enum class CalendarUnit { day, week, month, quarter, year };

// Rounded up, so that a window that ends now holds a job that began this second.
Time current_time();

Date date_of(Time time, const TimeZone& zone);

// The instants at which local clocks show a time. They differ in the hour that repeats in autumn.
// A time that is skipped in spring is read on the clock from before the change.
struct Instants {
    Time earlier = 0;
    Time later = 0;
};
Instants instants_of(Date date, Seconds since_midnight, const TimeZone& zone);

// Keeps the day of the month, or takes the month's last.
Date add_months(Date date, int months);

// The start of the unit that holds `time`, or of one so many units later. Weeks begin on Monday.
Time start_of(CalendarUnit unit, Time time, const TimeZone& zone, int units_later = 0);

// 2026-12-01, 2026-W49, 2026-12, 2026-Q4 or 2026.
std::string name_of(CalendarUnit unit, Time time, const TimeZone& zone);

// The text of format_iso(), which needs no allocation.
class IsoTime {
public:
    IsoTime(Time time, const TimeZone& zone);
    std::string_view text() const { return {m_text.data(), m_text.size() - 1}; }

private:
    std::array<char, 26> m_text;
};

std::string format_iso(Time time, const TimeZone& zone);    // 2026-12-01T14:00:00+01:00
std::string format_local(Time time, const TimeZone& zone);  // 2026-12-01 14:00:00
std::string format_duration(Seconds duration);              // 2d 3h

}  // namespace gpu_report
