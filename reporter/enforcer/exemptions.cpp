#include "reporter/enforcer/exemptions.h"

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/slurm/names.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_every_name = "*";

bool exempts(const std::vector<std::string>& list, std::string_view name) {
    return is_among(list, k_every_name) || is_among(list, name);
}

template <typename Items, typename Name>
std::vector<std::string> names_of(const Items& items, Name name) {
    std::vector<std::string> names;
    std::ranges::transform(items, std::back_inserter(names), name);
    return names;
}

}  // namespace

Exemptions::Exemptions(const WasteSettings& rules, SlurmClient& slurm, const SlurmConfig& config,
                       const std::vector<Job>& jobs)
    : m_rules(rules) {
    const MessageId account = config.has_database ? "account_3"_msg : "job_with_the_account"_msg;
    check_users();
    check("exempt_accounts", account, rules.exempt_accounts, [&] {
        if (!config.has_database) {
            return names_of(jobs, [](const Job& job) { return job.info.account; });
        }
        m_parents.reset();
        const auto tree = read_account_tree(slurm, config.cluster);
        if (tree.empty()) {
            throw SourceError("slurmdbd_shows_no_accounts"_msg);
        }
        auto& parents = m_parents.emplace();
        for (const auto& [name, parent] : tree) {
            parents[to_lower(name)] = to_lower(parent);
        }
        return names_of(tree, [](const auto& entry) { return entry.first; });
    });
    check("exempt_partitions", "partition_4"_msg, rules.exempt_partitions, [&] {
        return names_of(parse_partitions(slurm.ask({partitions_request()}).front()), &Partition::name);
    });
    check("exempt_qos", "qos_noun"_msg, rules.exempt_qos, [&] {
        if (!config.has_database) {
            return names_of(jobs, [](const Job& job) { return job.info.qos; });
        }
        KnownNames known;
        add_database_names(slurm, known);
        return names_of(known.qos, std::identity{});
    });
    check("exempt_reservations", "reservation_noun"_msg, rules.exempt_reservations, [&] {
        return names_of(parse_reservations(slurm.ask({reservations_request()}).front()), &Reservation::name);
    });
}

void Exemptions::check_users() {
    for (const std::string& name : m_rules.exempt_users) {
        if (name.starts_with('@')) {
            m_groups.push_back(name.substr(1));
            if (!is_group(m_groups.back())) {
                m_problems.push_back("exempt_group_unknown"_msg(quote(m_groups.back())));
            }
        } else if (const auto user = name == k_every_name ? name : find_user(name)) {
            m_users.push_back(*user);
        } else {
            m_users.push_back(name);
            m_problems.push_back("exempt_user_unknown"_msg(quote(name)));
        }
    }
}

void Exemptions::check(const char* key, MessageId noun, const std::vector<std::string>& names,
                       const std::function<std::vector<std::string>()>& existing) {
    if (std::ranges::count(names, k_every_name) == std::ssize(names)) {
        return;
    }
    try {
        const std::vector<std::string> known = existing();
        for (const std::string& name : names) {
            if (name != k_every_name && !is_among(known, name)) {
                m_problems.push_back(joined(
                    {"exempt_name_unknown"_msg(key, noun, quote(name)), with_suggestion({}, name, known)},
                    ". "));
            }
        }
    } catch (const SourceError& error) {
        m_problems.push_back("exemption_cannot_be_checked"_msg(key, message_of(error)));
    }
}

bool Exemptions::cover_account(std::string account) const {
    if (!m_parents) {
        return true;
    }
    // The count ends a loop in the tree.
    for (size_t depth = 0; depth <= m_parents->size(); ++depth) {
        if (exempts(m_rules.exempt_accounts, account)) {
            return true;
        }
        const auto parent = m_parents->find(to_lower(account));
        if (parent == m_parents->end()) {
            break;
        }
        account = parent->second;
    }
    return false;
}

bool Exemptions::cover_user(const std::string& user) const {
    if (exempts(m_users, user) || m_groups.empty()) {
        return exempts(m_users, user);
    }
    // A user whom this machine cannot look up may be in any group.
    const std::vector<std::string> groups = groups_of(user);
    return groups.empty() || any_among(groups, m_groups);
}

bool Exemptions::cover(const Job& job) const {
    return cover_account(job.info.account) || exempts(m_rules.exempt_partitions, job.info.partition) ||
           exempts(m_rules.exempt_qos, job.info.qos) ||
           (!job.reservation.empty() && exempts(m_rules.exempt_reservations, job.reservation)) ||
           is_among(m_groups, job.info.group) || cover_user(job.info.user);
}

}  // namespace gpu_report
