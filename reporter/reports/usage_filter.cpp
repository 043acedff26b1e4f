#include "reporter/reports/usage_filter.h"

#include <algorithm>

#include "reporter/util/accounts.h"
#include "spank/record/job_state.h"

namespace gpu_report {

UsageFilter usage_filter(const ReportContext& context) {
    const Options& options = context.options;
    UsageFilter filter{options.list("cluster"),
                       options.list("user"),
                       options.list("group"),
                       options.list("account"),
                       options.list("partition"),
                       options.list("qos"),
                       {},
                       options.list("type"),
                       nodes_in(options),
                       options.has("all-jobs"),
                       options.list("name")};
    if (filter.clusters == std::vector<std::string>{"all"}) {
        filter.clusters.clear();
    }
    for (std::string& user : filter.users) {
        const UserAliases& aliases = context.settings.user_aliases;
        const bool is_uid = parse_number<uint32_t>(user) && aliases.next_after(user) == nullptr;
        user = aliases.present_name(is_uid ? find_user(user).value_or(user) : user);
    }
    if (options.has("me")) {
        filter.users.push_back(context.user);
    }
    std::ranges::transform(
        options.list("state"), std::back_inserter(filter.states),
        [](const std::string& name) { return std::string(state_for_code(to_upper(name))); });
    return filter;
}

std::vector<UsageKey> keys_in(const Options& options) {
    std::vector<UsageKey> keys;
    for (const std::string& name : options.list("by")) {
        if (const UsageKey key = parse_usage_key(name); std::ranges::count(keys, key) == 0) {
            keys.push_back(key);
        }
    }
    return keys;
}

}  // namespace gpu_report
