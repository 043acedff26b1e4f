#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "reporter/util/accounts.h"

namespace gpu_report {

// Who is logged in. It is kept in memory only, so a restart logs everyone out. A reload does not.
class Sessions {
public:
    using Clock = std::chrono::system_clock;

    // Whether the user may still log in. It can be slow, so it is asked only now and then. May throw.
    using AccountCheck = std::function<bool(const std::string& user, const std::string& address)>;

    Sessions(std::chrono::seconds length, AccountCheck check) : m_length(length), m_check(std::move(check)) {}

    // Returns the secret that stands for the session.
    std::string open(const std::string& user, const std::string& address);
    void close(const std::string& secret);

    // Empty if there is no such session, it has expired, or its account has been closed or got another
    // password.
    std::string user_of(const std::string& secret);

    // For a reload. The text has their secrets.
    std::string saved();
    void resume(const std::string& saved);

private:
    struct Session {
        std::string user;
        std::string address;
        AccountStatus account;  // at login
        Clock::time_point start;
        Clock::time_point last_check;
    };

    std::chrono::seconds m_length;
    AccountCheck m_check;
    std::mutex m_mutex;
    std::unordered_map<std::string, Session> m_sessions;
};

// Limits the guessing of passwords. A try counts from before it is checked, so parallel ones count too.
class LoginLimiter {
public:
    static constexpr std::chrono::minutes k_memory{5};

    // False if this user or this address has failed too often of late.
    bool may_try(const std::string& user, const std::string& address);

    // Takes the last try back.
    void forgive(const std::string& user, const std::string& address);

private:
    struct Try {
        std::string user;
        std::string address;
        std::chrono::steady_clock::time_point time;
    };

    std::mutex m_mutex;
    std::deque<Try> m_tries;
};

}  // namespace gpu_report
