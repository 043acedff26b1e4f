#include "reporter/util/ssh_connection.h"

#include <map>
#include <thread>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"
#include "reporter/util/log.h"
#include "reporter/util/windows/ssh_channel.h"

namespace gpu_report {

namespace {

// This process's sessions, by SshConnection::path().
class KeptSessions {
public:
    // Never destroyed, because threads use it until the process ends.
    static KeptSessions& all() {
        static auto* const sessions = new KeptSessions;
        return *sessions;
    }

    // Null if there is none.
    std::shared_ptr<SshSession> find(const SshConnection& connection) {
        const std::lock_guard lock(m_mutex);
        const auto now = std::chrono::steady_clock::now();
        std::erase_if(m_kept, [&](const auto& kept) {
            return kept.second.until < now && kept.second.session.use_count() == 1;
        });
        const auto found = m_kept.find(key_of(connection));
        if (found == m_kept.end()) {
            return nullptr;
        }
        found->second.until = now + connection.keep_open;
        return found->second.session;
    }

    // Null ends it, as soon as no channel uses it.
    void keep(const SshConnection& connection, std::shared_ptr<SshSession> session) {
        const std::lock_guard lock(m_mutex);
        m_kept.erase(key_of(connection));
        if (session) {
            m_kept[key_of(connection)] = {std::move(session), std::chrono::steady_clock::now() +
                                                                  connection.keep_open + connection.timeout};
        }
    }

private:
    struct Kept {
        std::shared_ptr<SshSession> session;
        std::chrono::steady_clock::time_point until;
    };

    // Another process may change a password, and cannot end our session.
    static std::string key_of(const SshConnection& connection) {
        return connection.path() + connection.password;
    }

    std::mutex m_mutex;
    std::map<std::string, Kept> m_kept;
};

void open_session(const SshConnection& connection, bool may_ask) {
    connection.close();
    auto session = std::make_shared<SshSession>(connection.login, connection.timeout);
    session->log_in(connection.password, connection.passphrase, may_ask);
    KeptSessions::all().keep(connection, std::move(session));
}

CommandResult run_on(const SshConnection& connection, const std::string& remote, const std::string& input,
                     std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    const auto left = [&] {
        return std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    };
    const auto channel = connection.start(remote, input);
    while (channel->unsent() > 0 && left().count() > 0 && channel->pump(left())) {
    }
    CommandResult result = channel->finish(left());
    result.output = std::move(channel->output);
    return result;
}

}  // namespace

bool ssh_connections_outlive_process() {
    return false;
}

bool SshConnection::is_open() const {
    return KeptSessions::all().find(*this) != nullptr;
}

void SshConnection::start_login(Fd lock, const std::string& remote, const std::string& trouble_file) const {
    std::thread([connection = *this, held = std::move(lock), remote, trouble_file] {
        CommandResult result;
        try {
            open_session(connection, false);
            result = run_on(connection, remote, {}, 2 * connection.timeout);
        } catch (const std::exception& error) {
            result = {CommandResult::Outcome::exited, k_ssh_failed, {}, error.what()};
        }
        try {
            if (result.ok()) {
                remove_file(trouble_file);
            } else {
                replace_private_file(trouble_file, result.errors);
            }
        } catch (const std::exception& error) {
            log_warning(message_of(error));
        }
    }).detach();
}

std::unique_ptr<Channel> SshConnection::start(const std::string& remote, const std::string& input) const {
    return std::make_unique<SshChannel>(KeptSessions::all().find(*this), remote, input);
}

void SshConnection::close() const {
    KeptSessions::all().keep(*this, nullptr);
}

CommandResult run_over_ssh(const SshLogin& login, const std::string& remote, const std::string& input,
                           std::chrono::milliseconds limit) {
    SshConnection connection{login};
    connection.timeout = std::chrono::ceil<std::chrono::seconds>(limit);
    // A kept session may have died since its last use. Slurm is only read, so asking twice does no harm.
    CommandResult result = run_on(connection, remote, input, limit);
    if (result.outcome == CommandResult::Outcome::timed_out) {
        connection.close();
    } else if (result.status == k_ssh_failed) {
        try {
            open_session(connection, true);
            result = run_on(connection, remote, input, limit);
        } catch (const SourceError& error) {
            result.errors = error.what();
        }
    }
    return result;
}

}  // namespace gpu_report
