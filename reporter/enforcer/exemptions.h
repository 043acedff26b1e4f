// The jobs that the waste policy leaves alone.
#pragma once

#include <map>

#include "reporter/config/waste_settings.h"
#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

class Exemptions {
public:
    // Looks up each name that the config gives. Where there is no slurmdbd, only `jobs` can show that an
    // account or a QOS exists.
    Exemptions(const WasteSettings& rules, SlurmClient& slurm, const SlurmConfig& config,
               const std::vector<Job>& jobs);

    // Also if it cannot be told.
    bool cover(const Job& job) const;
    bool cover_user(const std::string& user) const;

    // A sentence for each name that is not understood. While there is one, no job may be cancelled.
    const std::vector<Message>& problems() const { return m_problems; }

private:
    void check_users();
    void check(const char* key, MessageId noun, const std::vector<std::string>& names,
               const std::function<std::vector<std::string>()>& existing);
    bool cover_account(std::string account) const;

    WasteSettings m_rules;
    std::vector<std::string> m_users;
    std::vector<std::string> m_groups;
    // Of each account, in lower case. Absent if slurmdbd did not tell.
    std::optional<std::map<std::string, std::string>> m_parents{std::in_place};
    std::vector<Message> m_problems;
};

}  // namespace gpu_report
