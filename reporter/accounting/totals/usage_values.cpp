#include "reporter/accounting/totals/usage_values.h"

#include <algorithm>
#include <array>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::array<std::string_view, 14> k_key_names = {"cluster", "user",  "account", "partition", "qos",
                                                          "state",   "type",  "node",    "gpu",       "day",
                                                          "week",    "month", "quarter", "year"};

// In the order of UsageKey.
constexpr std::array k_labels = {&Labels::cluster, &Labels::user,  &Labels::account, &Labels::partition,
                                 &Labels::qos,     &Labels::state, &Labels::type};

}  // namespace

NameId label_for(UsageKey key, const Labels& labels) {
    return key <= UsageKey::type ? labels.*k_labels.at(static_cast<size_t>(key)) : 0;
}

std::vector<uint32_t> cuts_in(Window window, const std::vector<UsageKey>& keys, const TimeZone& zone) {
    std::vector<uint32_t> cuts{static_cast<uint32_t>(window.from), static_cast<uint32_t>(window.to)};
    for (const UsageKey key : keys) {
        if (const auto unit = calendar_unit_of(key)) {
            for (int later = 1; start_of(*unit, window.from, zone, later) < window.to; ++later) {
                cuts.push_back(
                    static_cast<uint32_t>(std::max(start_of(*unit, window.from, zone, later), window.from)));
            }
        }
    }
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    return cuts;
}

bool UsageContext::has_all_of(const std::vector<std::string>& users,
                              const std::vector<std::string>& accounts) const {
    const auto of_user = [&](const std::string& name) { return scope.has_all_of_user(name); };
    const auto of_account = [&](const std::string& name) { return scope.has_all_of_account(site(), name); };
    return !scope.user || (!users.empty() && std::ranges::all_of(users, of_user)) ||
           (!accounts.empty() && std::ranges::all_of(accounts, of_account));
}

void UsageContext::check_size(size_t items, ItemKind kind) const {
    if (items > max_items) {
        throw InputError("past_sidecar_limit_choose_shorter"_msg(
            kind == ItemKind::job ? "n_job"_msg(items) : "n_row"_msg(items),
            with_commas(static_cast<int64_t>(max_items))));
    }
}

std::string_view name_of(UsageKey key) {
    return k_key_names.at(static_cast<size_t>(key));
}

UsageKey parse_usage_key(std::string_view name) {
    const auto* const found = std::ranges::find(k_key_names, to_lower(name));
    if (found == k_key_names.end()) {
        const std::vector<std::string> choices(k_key_names.begin(), k_key_names.end());
        throw InputError(with_suggestion(
            sentence("cannot_group_by_choose_from"_msg(quote(name), listed(choices, choices.size()))), name,
            choices));
    }
    return static_cast<UsageKey>(found - k_key_names.begin());
}

std::optional<CalendarUnit> calendar_unit_of(UsageKey key) {
    return key < UsageKey::day ? std::nullopt : parse_calendar_unit(name_of(key));
}

bool by_place(const std::vector<UsageKey>& keys) {
    return std::ranges::any_of(keys,
                               [](UsageKey key) { return key == UsageKey::node || key == UsageKey::gpu; });
}

bool mixes_clusters(const std::vector<UsageKey>& keys, const UsageFilter& filter,
                    const Dictionary& dictionary) {
    return by_place(keys) && std::ranges::count(keys, UsageKey::cluster) == 0 &&
           filter.clusters.size() != 1 && dictionary.values_of(&Labels::cluster).size() > 1;
}

}  // namespace gpu_report
