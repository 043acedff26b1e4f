#include "reporter/model/poll_result.h"

#include <algorithm>

namespace gpu_report {

std::optional<std::vector<std::string>> associated_accounts(const PollResults& results,
                                                            const std::string& user) {
    std::optional<std::vector<std::string>> accounts;
    for (const PollResult& result : results) {
        if (result.cluster && result.cluster->is_host) {
            continue;
        }
        if (!result.cluster || !result.cluster->limits) {
            return std::nullopt;
        }
        const Limits& limits = result.cluster->limits.value();
        const std::vector<std::string> own = limits.own_accounts(user);
        if (own.empty() && limits.is_partial) {
            return std::nullopt;
        }
        std::vector<std::string>& all = accounts ? *accounts : accounts.emplace();
        std::ranges::copy_if(own, std::back_inserter(all),
                             [&](const std::string& one) { return std::ranges::count(all, one) == 0; });
    }
    return accounts;
}

}  // namespace gpu_report
