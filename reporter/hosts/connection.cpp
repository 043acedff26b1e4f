#include "reporter/hosts/connection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"
#include "reporter/util/framing.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;
using Clock = SharedDeadline::Clock;

// fail2ban and sshd itself block an address after repeated failures.
constexpr auto k_refused_key_rest = 5min;
constexpr Seconds k_slowness_remembered = 300;
constexpr auto k_longest_first_wait = 10s;
constexpr auto k_glance = 200ms;
constexpr size_t k_max_output = 64 << 20;

Seconds age_of(const std::string& path) {
    return std::time(nullptr) - info_of(path).value_or(FileInfo{}).modified();
}

SshLogin login_of(const SshHost& host, const HostRules& rules) {
    SshLogin place{host.hostname, host.user, {}};
    if (host.port) {
        place.options = {"-p", std::to_string(*host.port)};
    }
    if (!host.identity_file.empty()) {
        place.options.insert(place.options.end(), {"-i", host.identity_file, "-o", "IdentitiesOnly=yes"});
    }
    place.options.insert(place.options.end(), rules.ssh_options.begin(), rules.ssh_options.end());
    return place;
}

// Enough to tell that a password is another, and too little to find it by.
std::string short_sum_of(const std::string& password) {
    return std::to_string(std::hash<std::string>{}(password) % 4096);
}

SshFailure failure_in(const std::string& trouble) {
    return ssh_failure({CommandResult::Outcome::exited, k_ssh_failed, {}, trouble});
}

// A key can be let in at any time, so each new process tries it at once, but none tries it often.
bool is_time_to_try_key(const std::string& connection, bool was_refused) {
    static std::mutex mutex;
    static std::map<std::string, Clock::time_point> tried;
    const std::lock_guard lock(mutex);
    const auto [last, is_first] = tried.try_emplace(connection);
    const bool is_time = is_first || !was_refused || Clock::now() - last->second > k_refused_key_rest;
    last->second = is_time ? Clock::now() : last->second;
    return is_time;
}

// bash reads all of it before it runs any, so a script that is cut short does nothing.
std::string as_one_command(const std::string& script) {
    return "{\n" + script + "\nexit\n}\n";
}

// Null if the failure was not that of a tool that hung.
const GpuVendor* hung_vendor(std::string_view trouble) {
    const auto found = std::ranges::find_if(host_vendors(), [&](const GpuVendor* vendor) {
        return trouble.find(hang_text(*vendor).english()) != std::string_view::npos;
    });
    return found == host_vendors().end() ? nullptr : *found;
}

bool is_slow_trouble(std::string_view trouble) {
    return trim(trouble).empty() || trouble.find("timed out") != std::string::npos ||
           trouble.find("No route") != std::string::npos || hung_vendor(trouble) != nullptr;
}

}  // namespace

Connection::Connection(SshHost host, HostRules rules, SharedDeadline* shared_deadline)
    : m_host(std::move(host)),
      m_rules(std::move(rules)),
      m_shared_deadline(shared_deadline),
      m_ssh{login_of(m_host, m_rules), m_host.password.text, m_host.passphrase.text, m_rules.timeout,
            m_rules.keep_open},
      m_path(m_ssh.path()),
      m_trouble_file(m_path + ".trouble") {}

Message Connection::cause_in(const std::string& trouble) const {
    if (const GpuVendor* hung = hung_vendor(trouble)) {
        return hang_text(*hung);
    }
    if (trim(trouble).empty()) {
        return "no_answer_in_time"_msg;
    }
    const SshFailure failure = failure_in(trouble);
    if (failure.kind == SshFailure::unknown_host_key) {
        return "host_key_unknown"_msg(shell_word(m_host.alias));
    }
    if (failure.kind == SshFailure::changed_host_key) {
        return changed_key_text(m_host);
    }
    if (failure.kind != SshFailure::refused_login) {
        return failure.text;
    }
    return m_ssh.password.empty() ? "refused_key"_msg(failure.text, shell_word(m_host.alias))
                                  : "refused_password"_msg(failure.text);
}

void Connection::start_attempt(Fd lock, const std::optional<std::string>& trouble) const {
    if (m_host.password.is_lost() || m_host.passphrase.is_lost()) {
        throw SourceError("secret_stored_elsewhere"_msg);
    }
    const bool was_refused = trouble && failure_in(*trouble).kind == SshFailure::refused_login;
    const std::string tried_file = m_path + ".tried";
    const std::string sum = short_sum_of(m_ssh.password);
    if (m_ssh.password.empty() ? !is_time_to_try_key(m_path + short_sum_of(m_ssh.passphrase), was_refused)
                               : was_refused && read_file(tried_file) == sum) {
        throw SourceError(cause_in(trouble.value_or("")));
    }
    if (!m_ssh.password.empty()) {
        replace_private_file(tried_file, sum);
    }
    if (was_refused) {
        remove_file(m_trouble_file);
    }
    const GpuVendor* hung = m_shared_deadline != nullptr && trouble ? hung_vendor(*trouble) : nullptr;
    touch_file(lock.get());
    m_ssh.start_login(std::move(lock),
                      hung != nullptr
                          ? fmt::format("echo {} >&2; {}; exit 0", shell_word(hang_text(*hung).english()),
                                        hung->names().ping)
                          : "exit 0",
                      m_trouble_file);
}

bool Connection::must_give_up(Clock::duration waited, bool is_slow) const {
    if (m_shared_deadline == nullptr || !(is_slow || m_shared_deadline->has_moved_on())) {
        return waited > 3 * m_rules.timeout + 1s ||
               (m_shared_deadline != nullptr && waited > m_rules.timeout + 1s);
    }
    if (ssh_connections_outlive_process()) {
        return m_shared_deadline->has_moved_on() || waited > k_glance;
    }
    // The attempt may end with this process, so a server that is only slow would never be seen.
    return waited > (is_slow && age_of(m_trouble_file) < k_slowness_remembered
                         ? m_rules.patience
                         : std::min<std::chrono::seconds>(m_rules.timeout + 1s, k_longest_first_wait));
}

void Connection::open() {
    const std::string lock_path = m_path + ".lock";
    const auto before = read_file(m_trouble_file);
    bool is_slow = before && is_slow_trouble(*before);
    bool has_waited = false;
    bool has_tried = false;
    for (const auto began = Clock::now();; has_waited = true) {
        Fd lock = open_lock_file(lock_path);
        if (!lock) {
            throw SourceError("cannot_write"_msg(lock_path, std::strerror(errno)));
        }
        if (lock_file(lock.get(), false)) {
            const auto trouble = read_file(m_trouble_file);
            if (has_waited && trouble) {
                throw SourceError(cause_in(*trouble));
            }
            // What another process has opened may be its own.
            if (has_tried || (has_waited && m_ssh.is_open())) {
                return;
            }
            start_attempt(std::exchange(lock, {}), trouble);
            has_tried = true;
        } else if (!has_waited && ssh_connections_outlive_process()) {
            is_slow = is_slow || age_of(lock_path) >= m_rules.patience.count();
        }
        lock.close();
        if (must_give_up(Clock::now() - began, is_slow)) {
            if (!before && !ssh_connections_outlive_process()) {
                create_private_file(m_trouble_file, "");
            }
            throw SourceError(before ? cause_in(*before)
                                     : joined({"no_answer_yet"_msg, "still_trying_connect"_msg}, "; "));
        }
        std::this_thread::sleep_for(5ms);
    }
}

// Nothing if there is no connection, in which case the script has not begun.
std::optional<std::string> Connection::try_run(const std::string& script, std::chrono::seconds limit) {
    const Framing framing;
    const std::string greeting = framing.marked("ready");
    // A script that changes something is sent only once the greeting is back, so it can never run twice.
    const bool only_reads = m_shared_deadline != nullptr;
    const auto session = m_ssh.start(
        "bash -s", framing.prelude() + "say ready\n" + (only_reads ? as_one_command(script) : ""));
    Channel& channel = *session;
    const auto began = Clock::now();
    size_t start = std::string::npos;
    while (channel.pump(20ms)) {
        if (start == std::string::npos && (start = channel.output.find(greeting)) != std::string::npos) {
            only_reads ? m_shared_deadline->note_answer() : channel.send(as_one_command(script));
        }
        const bool is_silent = start == std::string::npos;
        if (Clock::now() - began > (is_silent ? m_rules.timeout : limit) ||
            (is_silent && m_shared_deadline != nullptr && m_shared_deadline->has_moved_on() &&
             Clock::now() - began > m_rules.patience)) {
            if (!is_silent) {
                throw Unfinished(std::move(channel.output));
            }
            replace_private_file(m_trouble_file, "");
            throw SourceError("no_answer_in_time"_msg);
        }
        if (channel.output.size() > k_max_output) {
            throw SourceError("answer_past_limit"_msg);
        }
    }
    const CommandResult result = channel.finish(1s);
    if (start = channel.output.find(greeting); start != std::string::npos) {
        return channel.output.substr(start + greeting.size());
    }
    if (result.status != k_ssh_failed) {
        throw SourceError("bash_did_not_run_there"_msg(result.failure()));
    }
    return std::nullopt;
}

std::string Connection::run(const std::string& script, std::chrono::seconds limit) {
    const bool is_open = m_ssh.is_open() && !path_exists(m_trouble_file);
    auto output = is_open ? try_run(script, limit) : std::nullopt;
    if (!output) {
        open();
        output = try_run(script, limit);
    }
    if (!output) {
        throw SourceError("takes_login_but_no_session"_msg);
    }
    return std::move(*output);
}

std::unique_ptr<Channel> Connection::attended(const std::string& script) {
    run("true", m_rules.timeout);
    return m_ssh.start("bash -s", as_one_command(script));
}

void Connection::close() const {
    m_ssh.close();
    if (m_ssh.password.empty() ||
        failure_in(read_file(m_trouble_file).value_or("")).kind != SshFailure::refused_login) {
        forget_refusal();
    }
}

void Connection::forget_refusal() const {
    remove_file(m_trouble_file);
}

void Connection::mark_hung(const Message& hang) const {
    replace_private_file(m_trouble_file, hang.english());
}

Message changed_key_text(const SshHost& host) {
    return "host_key_changed"_msg(shell_word(host.alias));
}

Message hang_text(const GpuVendor& vendor) {
    return "hangs"_msg(vendor.names().tool);
}

}  // namespace gpu_report
