#include "reporter/model/access_scope.h"

#include <algorithm>

#include "reporter/util/display_text.h"

namespace gpu_report {

bool AccessScope::has_all_of_account(const Site& site, const std::string& account) const {
    return !user || std::ranges::any_of(accounts, [&](const std::string& led) {
        return site.is_within_on_all_clusters(account, led);
    });
}

bool AccessScope::has_job(const Site& site, const std::string& cluster, const std::string& owner,
                          const std::string& account) const {
    return has_all_of_user(owner) || std::ranges::any_of(accounts, [&](const std::string& led) {
               return site.is_within(cluster, account, led);
           });
}

Message AccessScope::describe() const {
    if (!user || accounts.empty()) {
        return verbatim(user.value_or(""));
    }
    return "user_and_accounts"_msg(*user, accounts.size(), listed(accounts));
}

}  // namespace gpu_report
