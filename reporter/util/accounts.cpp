#include "reporter/util/accounts.h"

#include <algorithm>

namespace gpu_report {

bool AccountStatus::is_closed_since(const AccountStatus& earlier) const {
    return (earlier.uid && uid != earlier.uid) || (is_locked && !earlier.is_locked) ||
           (is_expired && !earlier.is_expired) || (has_no_shell && !earlier.has_no_shell);
}

bool is_listed(const std::string& user, const std::vector<std::string>& list) {
    return std::ranges::any_of(list, [&](const std::string& entry) {
        return entry.starts_with('@') ? std::ranges::count(groups_of(user), entry.substr(1)) > 0
                                      : entry == user;
    });
}

}  // namespace gpu_report
