// This machine's users and groups.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpu_report {

std::string current_user();
bool is_root();
std::string host_name();

// The name of the account with that name or uid.
std::optional<std::string> find_user(const std::string& name_or_uid);

// What this machine's databases say of an account. Locks and expiry are known only to a process that may
// read the shadow passwords.
struct AccountStatus {
    std::optional<uint32_t> uid;  // absent if there is no such account
    bool is_locked = false;
    bool is_expired = false;
    bool has_no_shell = false;
    std::string password_mark = {};  // differs for each password; empty where the system does not tell

    static AccountStatus of(const std::string& user);

    // Whether it has been removed, locked or the like since `earlier`. An account may never have had a
    // password or a shell, or may live on another machine, so only a change counts.
    bool is_closed_since(const AccountStatus& earlier) const;
};

bool is_group(const std::string& name);

// The primary group first. Empty for an unknown user.
std::vector<std::string> groups_of(const std::string& user);

// Whether a list of users and @groups names the user.
bool is_listed(const std::string& user, const std::vector<std::string>& list);

}  // namespace gpu_report
