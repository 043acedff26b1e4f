#include "reporter/config/values.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/util/display_text.h"
#include "reporter/util/files.h"
#include "spank/record/gres.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {

std::string age_in(const IniEntry& entry) {
    // Only an age depends on the present. A bare m could be meant as months, and would be read as minutes.
    const auto age_at = [&](Time now) {
        return now - parse_time(entry.value, now, TimeZone()).value_or(now);
    };
    const Time now = current_time();
    if (!is_digit(entry.value[0]) || age_at(now) < k_day ||
        std::abs(age_at(now + 400 * k_day) - age_at(now)) > 5 * k_day) {
        throw entry.error("setting_not_age"_msg(entry.key, quote(entry.value)));
    }
    return entry.value;
}

Seconds duration_in(const IniEntry& entry) {
    const auto bare_seconds =
        entry.key.ends_with("timeout") ? parse_number<Seconds>(entry.value) : std::nullopt;
    const auto duration = bare_seconds ? bare_seconds : parse_duration(entry.value);
    if (!duration || *duration <= 0 || *duration > k_max_time) {
        throw entry.error("setting_not_duration"_msg(entry.key, quote(entry.value)));
    }
    return *duration;
}

std::string path_in(const IniEntry& entry) {
    if (entry.value.empty() || entry.value.find('\n') != std::string::npos) {
        throw entry.error("setting_needs_path"_msg(entry.key));
    }
    return entry.value.starts_with("~/")
               ? expand_home(entry.value)
               : path_beside(entry.place.substr(0, entry.place.rfind(':')), entry.value);
}

bool boolean_in(const IniEntry& entry) {
    const std::string word = to_lower(entry.value);
    const bool is_yes =
        word == "yes" || word == "true" || word == "on" || word == "1" || word == "y" || word == "t";
    if (!is_yes && word != "no" && word != "false" && word != "off" && word != "0" && word != "n" &&
        word != "f") {
        throw entry.error("setting_not_yes_or_no"_msg(entry.key, quote(entry.value)));
    }
    return is_yes;
}

std::string url_in(const IniEntry& entry) {
    if (const std::string url = to_lower(entry.value);
        !url.starts_with("http://") && !url.starts_with("https://")) {
        throw entry.error("setting_not_url"_msg(entry.key));
    }
    return entry.value;
}

std::vector<std::string> origins_in(const IniEntry& entry) {
    std::vector<std::string> origins = words_in(to_lower(entry.value), true);
    for (std::string& origin : origins) {
        origin.erase(origin.find_last_not_of('/') + 1);
        const size_t host = origin.starts_with("https://")  ? 8
                            : origin.starts_with("http://") ? 7
                                                            : origin.size();
        if (origin != "self" &&
            (host == origin.size() || origin.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-:",
                                                               host) != std::string::npos)) {
            throw entry.error("setting_not_origin"_msg(entry.key, quote(origin)));
        }
    }
    return origins;
}

int64_t size_in(const IniEntry& entry) {
    const auto mib = parse_size_mib(entry.value);
    if (!mib) {
        throw entry.error("setting_not_size"_msg(entry.key, quote(entry.value)));
    }
    return *mib;
}

std::vector<std::string> words_in(std::string text, bool at_commas_too) {
    std::ranges::replace(text, at_commas_too ? ',' : ' ', ' ');
    const auto words = split_words(text);
    return {words.begin(), words.end()};
}

InputError not_in_range(const IniEntry& entry, double least, double most) {
    return entry.error("setting_not_in_range"_msg(entry.key, fmt::format("{}", least),
                                                  fmt::format("{}", most), quote(entry.value)));
}

size_t choice_in(const IniEntry& entry, const std::vector<std::string>& choices) {
    const auto found = std::ranges::find(choices, to_lower(entry.value));
    if (found == choices.end()) {
        throw entry.error(
            with_suggestion("setting_not_a_choice"_msg(entry.key, join(choices, ", "), quote(entry.value)),
                            entry.value, choices));
    }
    return static_cast<size_t>(found - choices.begin());
}

std::optional<int64_t> parse_size_mib(std::string_view text) {
    std::string size = to_lower(text);
    std::erase(size, ' ');
    size.resize(size.size() - (size.ends_with("ib") ? 2
                               : size.size() > 2 && size.ends_with('b') && !is_digit(size[size.size() - 2])
                                   ? 1
                                   : 0));
    const auto mib = parse_memory_mib(size);
    return mib > 0 ? mib : std::nullopt;
}

}  // namespace gpu_report
