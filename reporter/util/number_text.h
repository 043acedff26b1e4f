// Figures as tables show them. JSON and CSV give them unrounded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "reporter/messages/message.h"
#include "reporter/util/calendar.h"

namespace gpu_report {

constexpr const char* k_unknown = "?";

// Two decimals, with commas; four below 0.1, so that a short job does not look like none.
std::string format_amount(std::optional<double> value);
std::string format_hundredths(int64_t hundredths);

// "4" or "0.25"
std::string format_count(double value);

std::string format_percent(std::optional<double> share);

// "62%", of a reading from 0 to 100.
std::string percent_text(std::optional<double> percent);

// "62", rounded.
std::string gibibytes(std::optional<double> mib);
// "14:10" on the day of `now`, "Tue 14:10" within six days after it, and else "2026-03-01 14:10".
Message format_moment(Time time, Time now, const TimeZone& zone);

// "62G" or "512M", rounded down.
std::string format_memory(int64_t mib);

}  // namespace gpu_report
