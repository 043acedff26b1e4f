#include "reporter/util/number_text.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "reporter/util/display_text.h"

namespace gpu_report {

namespace {

// As printf would, and several times quicker than fmt.
std::string with_decimals(double value, int decimals) {
    std::array<char, 320> digits;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                         std::chars_format::fixed, decimals)
                               .ptr};
}

}  // namespace

std::string format_amount(std::optional<double> value) {
    if (!value) {
        return k_unknown;
    }
    if (*value > 0 && *value < 0.1) {
        return *value < 0.0001 ? "<0.0001" : with_decimals(*value, 4);
    }
    return format_hundredths(std::llround(*value * 100));
}

std::string format_hundredths(int64_t hundredths) {
    std::string text = with_commas(std::abs(hundredths) / 100);
    for (const int64_t character :
         {int64_t{'.'}, '0' + std::abs(hundredths) / 10 % 10, '0' + std::abs(hundredths) % 10}) {
        text += static_cast<char>(character);
    }
    return hundredths < 0 ? "-" + text : text;
}

std::string format_count(double value) {
    const double whole = std::round(value);
    return std::abs(value - whole) < 1e-6 ? with_commas(std::llround(whole)) : format_amount(value);
}

std::string format_percent(std::optional<double> share) {
    if (!share) {
        return k_unknown;
    }
    return *share > 0 && *share < 0.001 ? "<0.1%" : with_decimals(*share * 100, 1) + "%";
}

std::string percent_text(std::optional<double> percent) {
    return percent ? with_decimals(*percent, 0) + "%" : k_unknown;
}

std::string gibibytes(std::optional<double> mib) {
    return mib ? std::to_string(std::lround(*mib / 1024)) : k_unknown;
}

Message format_moment(Time time, Time now, const TimeZone& zone) {
    const std::chrono::sys_days day = date_of(time, zone);
    const auto days = (day - std::chrono::sys_days(date_of(now, zone))).count();
    const std::string whole = format_local(time, zone).substr(0, 16);
    const std::string clock = whole.substr(11);
    if (days <= 0 || days > 6) {
        return verbatim(days == 0 ? clock : whole);
    }
    const std::array on_each_day{"sun"_msg(clock), "mon"_msg(clock), "tue"_msg(clock), "wed"_msg(clock),
                                 "thu"_msg(clock), "fri"_msg(clock), "sat"_msg(clock)};
    return on_each_day.at(std::chrono::weekday(day).c_encoding());
}

std::string format_memory(int64_t mib) {
    return mib >= 1024 || mib == 0 ? fmt::format("{}G", mib / 1024) : fmt::format("{}M", mib);
}

}  // namespace gpu_report
