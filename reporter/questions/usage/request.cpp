#include "reporter/questions/usage/request.h"

#include <algorithm>
#include <array>

#include "reporter/support/error.h"
#include "reporter/support/words.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

constexpr std::array<std::string_view, 14> k_key_names = {"cluster", "user",  "account", "partition", "qos",
                                                          "state",   "type",  "node",    "gpu",       "day",
                                                          "week",    "month", "quarter", "year"};

}  // namespace

std::string_view name_of(UsageKey key) {
    return k_key_names.at(static_cast<size_t>(key));
}

UsageKey parse_usage_key(std::string_view name) {
    const auto* const found = std::ranges::find(k_key_names, to_lower(name));
    if (found == k_key_names.end()) {
        const std::vector<std::string> choices(k_key_names.begin(), k_key_names.end());
        throw InputError("cannot group by " + quote(name) + "; choose from " + join(choices, ", ") + "." +
                         suggestion(name, choices));
    }
    return static_cast<UsageKey>(found - k_key_names.begin());
}

std::optional<CalendarUnit> calendar_unit_of(UsageKey key) {
    return key < UsageKey::day ? std::nullopt : parse_calendar_unit(name_of(key));
}

}  // namespace gpu_report
