// The flags that several reports and commands share, and their readers, which throw InputError.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/reports/answer.h"
#include "reporter/util/options.h"
#include "reporter/util/time_text.h"

namespace gpu_report {

enum class SharedFlags { live, place, people, window, billing, job_name };

// Those that every report takes, those of the groups, and its own.
std::vector<Flag> report_flags(std::initializer_list<SharedFlags> groups, std::vector<Flag> own);

// The flags that pick jobs by something else than their place.
constexpr auto k_job_filters = std::to_array<std::string_view>({"me", "user", "account", "qos", "name"});
bool picks_jobs(const Options& options);

// From --account or --qos, where they describe one job. Empty if the flag is not given.
std::string name_for_job_in(const Options& options, std::string_view flag);

Format format_in(const Options& options);

// From --since, --until and --period.
Window window_in(const Options& options, Time now, const TimeZone& zone);

// A sentence, if --until is a day or a month, of which people expect that it counts.
Message until_note(const Options& options, Time now, const TimeZone& zone);
std::optional<Time> time_in(const Options& options, std::string_view flag, Time now, const TimeZone& zone);

// The names in the flag's hostlists.
std::vector<std::string> nodes_in(const Options& options, const std::string& flag = "node");

}  // namespace gpu_report
