#include "reporter/web/login/sessions.h"

#include <algorithm>
#include <utility>

#include "reporter/util/log.h"
#include "reporter/util/secrets.h"
#include "spank/base/json.h"
#include "spank/base/text.h"
#include "spank/base/time.h"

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
    std::erase_if(m_sessions,
                  [&](const auto& entry) { return entry.second.start + m_length <= Clock::now(); });
    if (std::ranges::count(m_sessions, user, [](const auto& entry) { return entry.second.user; }) >=
        k_sessions_a_user) {
        m_sessions.erase(std::ranges::min_element(m_sessions, {}, [&](const auto& entry) {
            return std::pair(entry.second.user != user, entry.second.start);
        }));
    }
    std::string secret = new_secret();
    m_sessions[secret] = {user, address, account, Clock::now(), Clock::now()};
    return secret;
}

void Sessions::close(const std::string& secret) {
    const std::lock_guard lock(m_mutex);
    m_sessions.erase(secret);
}

std::string Sessions::user_of(const std::string& secret) {
    std::unique_lock lock(m_mutex);
    const auto found = m_sessions.find(secret);
    if (found == m_sessions.end() || Clock::now() >= found->second.start + m_length) {
        return {};
    }
    const Session session = found->second;
    // A slow name service must not hold up other sessions.
    lock.unlock();
    const bool is_due = std::chrono::abs(Clock::now() - session.last_check) >= k_check_every;
    const AccountStatus account = AccountStatus::of(session.user);
    const bool is_closed =
        account.is_closed_since(session.account) || (is_due && !m_check(session.user, session.address));
    if (is_closed || (!account.password_mark.empty() && !session.account.password_mark.empty() &&
                      account.password_mark != session.account.password_mark)) {
        log_note(is_closed ? "session_ended_account_closed"_msg(session.user)
                           : "session_ended_password_changed"_msg(session.user));
        close(secret);
        return {};
    }
    lock.lock();
    if (const auto checked = m_sessions.find(secret); is_due && checked != m_sessions.end()) {
        checked->second.last_check = Clock::now();
    }
    return session.user;
}

std::string Sessions::saved() {
    const std::lock_guard lock(m_mutex);
    Json list = Json::array();
    for (const auto& [secret, session] : m_sessions) {
        const AccountStatus& account = session.account;
        list.add(Json::object()
                     .set("secret", secret)
                     .set("user", session.user)
                     .set("address", session.address)
                     .set("start", Clock::to_time_t(session.start))
                     .set("uid", account.uid)
                     .set("locked", account.is_locked)
                     .set("expired", account.is_expired)
                     .set("no_shell", account.has_no_shell)
                     .set("password", account.password_mark));
    }
    return Json::object().set("sessions", list).print();
}

void Sessions::resume(const std::string& saved) {
    const std::lock_guard lock(m_mutex);
    const JsonTree tree = parse_json(saved);
    for (const cJSON* item : items_in(tree.get(), "sessions")) {
        const auto text = [&](const char* key) { return std::string(text_in(item, key)); };
        m_sessions[text("secret")] = {text("user"),
                                      text("address"),
                                      {number_in(item, "uid", UINT32_MAX), flag_in(item, "locked"),
                                       flag_in(item, "expired"), flag_in(item, "no_shell"), text("password")},
                                      Clock::from_time_t(number_in(item, "start", k_max_time).value_or(0)),
                                      {}};
    }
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
