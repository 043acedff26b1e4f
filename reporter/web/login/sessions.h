#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

namespace gpu_report {

// Who is logged in. It is kept in memory only, so a restart logs everyone out.
class Sessions {
public:
    using Clock = std::chrono::system_clock;

    explicit Sessions(std::chrono::seconds length) : m_length(length) {}

    // Returns the secret that stands for the session.
    std::string open(const std::string& user);
    void close(const std::string& secret);

    // Empty if there is no such session, or it has expired.
    std::string user_of(const std::string& secret) const;

private:
    struct Session {
        std::string user;
        Clock::time_point end;
    };

    std::chrono::seconds m_length;
    mutable std::mutex m_mutex;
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
