#include "reporter/web/login/sessions.h"

#include <algorithm>
#include <utility>

#include "reporter/util/log.h"
#include "reporter/util/secrets.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr ptrdiff_t k_sessions_a_user = 50;
constexpr ptrdiff_t k_tries_a_user = 5;
// Higher, because everyone behind an ssh tunnel has one address.
constexpr ptrdiff_t k_tries_an_address = 30;
constexpr size_t k_tries_in_all = 10'000;
constexpr std::chrono::seconds k_check_every{10};

}  // namespace

std::string Sessions::open(const std::string& user, const std::string& address) {
    const AccountStatus account = AccountStatus::of(user);
    const std::lock_guard lock(m_mutex);
    std::erase_if(m_sessions, [](const auto& entry) { return entry.second.end <= Clock::now(); });
    if (std::ranges::count(m_sessions, user, [](const auto& entry) { return entry.second.user; }) >=
        k_sessions_a_user) {
        m_sessions.erase(std::ranges::min_element(m_sessions, {}, [&](const auto& entry) {
            return std::pair(entry.second.user != user, entry.second.end);
        }));
    }
    std::string secret = new_secret();
    m_sessions[secret] = {user, address, account, Clock::now() + m_length, Clock::now()};
    return secret;
}

void Sessions::close(const std::string& secret) {
    const std::lock_guard lock(m_mutex);
    m_sessions.erase(secret);
}

std::string Sessions::user_of(const std::string& secret) {
    std::unique_lock lock(m_mutex);
    const auto found = m_sessions.find(secret);
    if (found == m_sessions.end() || Clock::now() >= found->second.end) {
        return {};
    }
    const Session session = found->second;
    // A slow name service must not hold up other sessions.
    lock.unlock();
    const bool is_due = std::chrono::abs(Clock::now() - session.last_check) >= k_check_every;
    if (AccountStatus::of(session.user).is_closed_since(session.account) ||
        (is_due && !m_check(session.user, session.address))) {
        log_note("session_ended_account_closed"_msg(session.user));
        close(secret);
        return {};
    }
    lock.lock();
    if (const auto checked = m_sessions.find(secret); is_due && checked != m_sessions.end()) {
        checked->second.last_check = Clock::now();
    }
    return session.user;
}

bool LoginLimiter::may_try(const std::string& user, const std::string& address) {
    const std::lock_guard lock(m_mutex);
    const auto now = std::chrono::steady_clock::now();
    while (!m_tries.empty() && now - m_tries.front().time > k_memory) {
        m_tries.pop_front();
    }
    if (m_tries.size() >= k_tries_in_all ||
        std::ranges::count(m_tries, to_lower(user), &Try::user) >= k_tries_a_user ||
        std::ranges::count(m_tries, address, &Try::address) >= k_tries_an_address) {
        return false;
    }
    m_tries.push_back({to_lower(user), address, now});
    return true;
}

void LoginLimiter::forgive(const std::string& user, const std::string& address) {
    const std::lock_guard lock(m_mutex);
    const auto last = std::find_if(m_tries.rbegin(), m_tries.rend(), [&](const Try& entry) {
        return entry.user == to_lower(user) && entry.address == address;
    });
    if (last != m_tries.rend()) {
        m_tries.erase(std::next(last).base());
    }
}

}  // namespace gpu_report
