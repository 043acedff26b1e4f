#include "reporter/model/poll_result.h"

#include <algorithm>

namespace gpu_report {
namespace {

std::optional<std::vector<std::string>> accounts_in(const PollResults& results, const std::string& user) {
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

}  // namespace

std::map<std::string, std::vector<std::string>> associated_accounts(
    const std::function<PollResults(Warnings&)>& poll, const std::vector<std::string>& users,
    Warnings& warnings) {
    PollResults results;
    try {
        Warnings of_the_live_view;
        results = users.empty() ? PollResults{} : poll(of_the_live_view);
    } catch (
        const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a ledger can be read where no Slurm is
    }
    std::map<std::string, std::vector<std::string>> accounts;
    for (const std::string& user : users) {
        if (auto own = accounts_in(results, user)) {
            accounts[user] = std::move(*own);
        } else if (std::ranges::any_of(results, [](const PollResult& result) {
                       return result.cluster && result.cluster->config.has_database;
                   })) {
            warnings.push_back("accounts_from_past_jobs"_msg(user));
        }
    }
    return accounts;
}

}  // namespace gpu_report
