#include "reporter/model/limits.h"

#include <algorithm>
#include <cmath>

#include "spank/base/text.h"
#include "spank/record/gres.h"

namespace gpu_report {

Resources parse_resources(std::string_view text) {
    Resources resources;
    for (const auto part : split_list(text)) {
        const std::string_view name = part.substr(0, part.find('='));
        const std::string_view value = part.substr(std::min(name.size() + 1, part.size()));
        // A count can have a suffix too: 2K CPUs are 2,048.
        if (const auto count = name == "mem" ? parse_memory_mib(value) : parse_gres_count(value)) {
            resources[std::string(name)] = static_cast<double>(*count);
        }
    }
    return resources;
}

LimitSet absolute_limits(LimitSet percentages, const Resources& whole) {
    for (Resources* limits : {&percentages.per_job, &percentages.per_node, &percentages.per_user,
                              &percentages.per_account, &percentages.in_all}) {
        for (auto& [resource, limit] : *limits) {
            if (const auto all = whole.find(resource);
                resource != k_running_jobs && resource != k_submitted_jobs) {
                limit = all == whole.end() ? 0 : std::floor(all->second * std::min(limit, 100.0) / 100);
            }
        }
    }
    return percentages;
}

std::vector<std::string> Limits::lineage(std::string account) const {
    std::vector<std::string> accounts;
    while (!account.empty() && std::ranges::find(accounts, account) == accounts.end()) {
        accounts.push_back(account);
        const Association* own = find(account, "", "");
        account = own != nullptr ? own->parent : "";
    }
    return accounts;
}

const Association* Limits::find(std::string_view account, std::string_view user,
                                std::string_view partition) const {
    const Association* general = nullptr;
    for (const Association& association : associations) {
        if (association.user == user && equals_ignoring_case(association.account, account)) {
            if (association.partition == partition) {
                return &association;
            }
            general = association.partition.empty() ? &association : general;
        }
    }
    return general;
}

const Qos* Limits::find_qos(std::string_view name) const {
    const auto found =
        std::ranges::find_if(qos, [&](const Qos& one) { return equals_ignoring_case(one.name, name); });
    return found == qos.end() ? nullptr : &*found;
}

std::vector<const Qos*> Limits::ranked_qos(std::string_view of_job, std::string_view of_partition) const {
    std::vector ranked{find_qos(of_partition), find_qos(of_job)};
    if (ranked.back() != nullptr && ranked.back()->outranks_partition_qos) {
        std::ranges::reverse(ranked);
    }
    std::erase(ranked, nullptr);
    return ranked;
}

std::vector<std::string> Limits::own_accounts(const std::string& user) const {
    const auto usual = default_accounts.find(user);
    std::vector<std::string> accounts;
    for (const Association& own : associations) {
        if (!user.empty() && own.user == user && std::ranges::count(accounts, own.account) == 0) {
            const bool is_default = usual != default_accounts.end() && usual->second == own.account;
            accounts.insert(is_default ? accounts.begin() : accounts.end(), own.account);
        }
    }
    return accounts;
}

std::vector<std::string> Limits::accounts_of(const std::string& user) const {
    std::vector<std::string> accounts;
    for (const std::string& account : own_accounts(user)) {
        std::ranges::move(lineage(account), std::back_inserter(accounts));
    }
    return accounts;
}

std::vector<std::string> Limits::accounts_led_by(const std::string& user) const {
    std::vector<std::string> accounts;
    for (const auto& [account, users] : coordinators) {
        if (std::ranges::count(users, user) > 0) {
            accounts.push_back(account);
        }
    }
    return accounts;
}

}  // namespace gpu_report
