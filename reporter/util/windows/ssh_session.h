#pragma once

#include <libssh/callbacks.h>
#include <libssh/libssh.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "reporter/util/ssh.h"

namespace gpu_report {

// One connection of libssh. Failures throw SourceError, in the words of OpenSSH where ssh_failure() reads
// them.
class SshSession {
public:
    // Takes the options and the user's config as ssh would, but does not connect yet.
    SshSession(const SshLogin& login, std::chrono::seconds timeout);

    // Returns what known_hosts says of the server's key.
    ssh_known_hosts_e connect();

    // Connects to a server whose key is known, and logs in. From then on no call waits.
    void log_in(const std::string& password, const std::string& passphrase, bool may_ask);

    std::string option(ssh_options_e name) const;
    // As known_hosts has it.
    std::string host_and_port() const;

    ssh_session get() const { return m_session.get(); }

    // Held for each call of libssh, once threads share the session.
    std::mutex mutex;

private:
    unsigned port() const;
    void set(ssh_options_e name, const std::string& value);
    void take_options(const SshLogin& login);
    int try_password(const std::string& password);
    int try_keys(const std::string& passphrase, bool may_ask);

    long m_seconds;
    ssh_callbacks_struct m_callbacks{};
    std::unique_ptr<ssh_session_struct, void (*)(ssh_session)> m_session;
};

}  // namespace gpu_report
