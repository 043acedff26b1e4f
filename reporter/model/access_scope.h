#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/model/site.h"

namespace gpu_report {

// The part of the history that one viewer may see. By default it is all.
struct AccessScope {
    std::optional<std::string> user;      // if set, only this user's jobs, and those of `accounts`
    std::vector<std::string> accounts;    // that the user coordinates, which covers their sub-accounts
    std::optional<std::string> nodes_of;  // if set, only this user's jobs name their nodes

    bool is_everything() const { return !user && !nodes_of; }
    bool has_all_of_user(const std::string& name) const { return !user || name == *user; }
    bool has_all_of_account(const Site& site, const std::string& account) const;
    bool has_job(const Site& site, const std::string& cluster, const std::string& owner,
                 const std::string& account) const;
    bool has_nodes_of(const std::string& owner) const {
        return !nodes_of || (!owner.empty() && owner == *nodes_of);
    }

    // "alice", or "alice and the account optics". Empty if all jobs are in it.
    Message describe() const;
};

}  // namespace gpu_report
