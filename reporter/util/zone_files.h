// Where each platform has its time zones.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/util/time_zone.h"

namespace gpu_report {

constexpr std::string_view k_zone_database = "/usr/share/zoneinfo/";
constexpr const char* k_machine_zone_file = "/etc/localtime";

// Windows has neither of those paths. There the first stands for a copy in the program, and the second for
// the system's setting, which comes with its name.
std::optional<TimeZone> read_zone_file(const std::string& path);
// The names in the database, such as Europe/Oslo.
std::vector<std::string> zone_names();

}  // namespace gpu_report
