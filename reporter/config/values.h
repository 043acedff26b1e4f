// The kinds of value that a setting can have. Each function throws InputError, with the entry's place.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/util/ini.h"
#include "reporter/util/time_text.h"
#include "spank/base/text.h"

namespace gpu_report {

// Such as 90d, 6mo or 10y, as it is written.
std::string age_in(const IniEntry& entry);
Seconds duration_in(const IniEntry& entry);

// A relative path starts from the config file's own directory.
std::string path_in(const IniEntry& entry);

bool boolean_in(const IniEntry& entry);
std::string url_in(const IniEntry& entry);
// Each is a scheme and a host, or "self".
std::vector<std::string> origins_in(const IniEntry& entry);
int64_t size_in(const IniEntry& entry);  // in MiB
std::vector<std::string> words_in(std::string text, bool at_commas_too);

InputError not_in_range(const IniEntry& entry, double least, double most);

template <typename Number>
Number number_in(const IniEntry& entry, Number least, Number most) {
    const auto number =
        parse_number<Number>(trim(std::string_view(entry.value).substr(0, entry.value.find('%'))));
    if (!number || !(*number >= least && *number <= most)) {
        throw not_in_range(entry, static_cast<double>(least), static_cast<double>(most));
    }
    return *number;
}

// The value's place among the choices.
size_t choice_in(const IniEntry& entry, const std::vector<std::string>& choices);

// "200G", "1.5TB" or a number of MiB. Nothing unless it is above 0.
std::optional<int64_t> parse_size_mib(std::string_view text);

}  // namespace gpu_report
