#pragma once

#include "reporter/util/time_text.h"

namespace gpu_report {

// Nothing unless the window is exactly one day, week, month, quarter or year.
inline std::optional<CalendarUnit> unit_that_is(Window window, const TimeZone& zone) {
    for (const CalendarUnit unit : {CalendarUnit::day, CalendarUnit::week, CalendarUnit::month,
                                    CalendarUnit::quarter, CalendarUnit::year}) {
        if (unit_around(unit, window.from, zone) == window) {
            return unit;
        }
    }
    return std::nullopt;
}

// As --period takes it.
inline std::string period_text(Window window, const TimeZone& zone) {
    const auto unit = unit_that_is(window, zone);
    return unit ? name_of(*unit, window.from, zone)
                : name_of(CalendarUnit::day, window.from, zone) + ".." +
                      name_of(CalendarUnit::day, window.to - 1, zone);
}

}  // namespace gpu_report
