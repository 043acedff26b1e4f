#include "reporter/util/zone_files.h"

#include <fmt/core.h>
#include <algorithm>
#include <cstdlib>

#include "reporter/util/windows/system.h"
#include "spank/base/embedded.h"

namespace gpu_report {

std::vector<EmbeddedFile> zone_database();

namespace {

std::string rule_offset(LONG minutes_west) {
    return fmt::format("{}{}:{:02}", minutes_west < 0 ? "-" : "", std::abs(minutes_west) / 60,
                       std::abs(minutes_west) % 60);
}

std::string rule_change(const SYSTEMTIME& day) {
    return fmt::format(",M{}.{}.{}/{}:{:02}:{:02}", day.wMonth, day.wDay, day.wDayOfWeek, day.wHour,
                       day.wMinute, day.wSecond);
}

// Windows tells this year's rule, which is taken for all years.
std::optional<TimeZone> system_zone() {
    DYNAMIC_TIME_ZONE_INFORMATION setting{};
    if (GetDynamicTimeZoneInformation(&setting) == TIME_ZONE_ID_INVALID) {
        return std::nullopt;
    }
    std::string rule = "STD" + rule_offset(setting.Bias + setting.StandardBias);
    if (setting.DaylightDate.wMonth != 0 && setting.DynamicDaylightTimeDisabled == FALSE) {
        rule += "DST" + rule_offset(setting.Bias + setting.DaylightBias) + rule_change(setting.DaylightDate) +
                rule_change(setting.StandardDate);
    }
    auto zone = TimeZone::from_rule(rule);
    if (zone) {
        zone->set_name(narrow(setting.TimeZoneKeyName));
    }
    return zone;
}

}  // namespace

std::optional<TimeZone> read_zone_file(const std::string& path) {
    if (path == k_machine_zone_file) {
        return system_zone();
    }
    if (!path.starts_with(k_zone_database)) {
        return TimeZone::from_tzif(read_file(path, 1 << 20).value_or(""));
    }
    const std::vector<EmbeddedFile> files = zone_database();
    const auto file = std::ranges::find(files, path.substr(k_zone_database.size()), &EmbeddedFile::name);
    return file == files.end() ? std::nullopt : TimeZone::from_tzif(file->bytes);
}

std::vector<std::string> zone_names() {
    std::vector<std::string> names;
    for (const EmbeddedFile& file : zone_database()) {
        names.emplace_back(file.name);
    }
    return names;
}

}  // namespace gpu_report
