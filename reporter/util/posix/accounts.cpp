#include "reporter/util/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <shadow.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

// Calls one of the get*_r functions with a buffer that is large enough.
template <typename Entry, typename Key>
class Lookup {
public:
    Lookup(int (*function)(Key, Entry*, char*, size_t, Entry**), std::type_identity_t<Key> key) {
        while (function(key, &m_entry, m_buffer.data(), m_buffer.size(), &m_found) == ERANGE) {
            m_buffer.resize(m_buffer.size() * 4);
        }
    }

    const Entry* get() const { return m_found; }

private:
    std::vector<char> m_buffer = std::vector<char>(4096);
    Entry m_entry{};
    Entry* m_found = nullptr;
};

}  // namespace

bool is_root() {
    return getuid() == 0;
}

std::string current_user() {
    const Lookup user(getpwuid_r, getuid());
    return user.get() != nullptr ? user.get()->pw_name : std::to_string(getuid());
}

std::string host_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

std::optional<std::string> find_user(const std::string& name_or_uid) {
    if (const Lookup user(getpwnam_r, name_or_uid.c_str()); user.get() != nullptr) {
        return user.get()->pw_name;
    }
    if (const auto uid = parse_number<uid_t>(name_or_uid)) {
        if (const Lookup user(getpwuid_r, *uid); user.get() != nullptr) {
            return user.get()->pw_name;
        }
    }
    return std::nullopt;
}

AccountStatus AccountStatus::of(const std::string& user) {
    constexpr std::time_t k_seconds_a_day = 86'400;
    AccountStatus status;
    if (const Lookup account(getpwnam_r, user.c_str()); account.get() != nullptr) {
        const std::string_view shell = account.get()->pw_shell;
        status.uid = account.get()->pw_uid;
        status.has_no_shell = shell.ends_with("/nologin") || shell.ends_with("/false");
    }
    if (const Lookup shadow(getspnam_r, user.c_str()); shadow.get() != nullptr) {
        const auto expiry_day = shadow.get()->sp_expire;
        status.is_locked = std::string_view(shadow.get()->sp_pwdp).starts_with('!');
        // A directory hides the hash, but may tell the day of the last change.
        status.password_mark = std::to_string(std::hash<std::string_view>{}(shadow.get()->sp_pwdp)) + " " +
                               std::to_string(shadow.get()->sp_lstchg);
        status.is_expired = expiry_day >= 0 && expiry_day <= std::time(nullptr) / k_seconds_a_day;
    }
    return status;
}

bool is_group(const std::string& name) {
    return Lookup(getgrnam_r, name.c_str()).get() != nullptr;
}

std::vector<std::string> groups_of(const std::string& user) {
    const Lookup account(getpwnam_r, user.c_str());
    if (account.get() == nullptr) {
        return {};
    }
    std::vector<gid_t> ids(64);
    int count = static_cast<int>(ids.size());
    while (getgrouplist(user.c_str(), account.get()->pw_gid, ids.data(), &count) < 0) {
        ids.resize(static_cast<size_t>(count));
    }
    ids.resize(static_cast<size_t>(count));
    std::vector<std::string> names;
    for (const gid_t id : ids) {
        const Lookup group(getgrgid_r, id);
        names.emplace_back(group.get() != nullptr ? group.get()->gr_name : std::to_string(id));
    }
    return names;
}

}  // namespace gpu_report
