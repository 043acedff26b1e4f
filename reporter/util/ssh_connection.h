// Connections that are kept open: OpenSSH's on Linux, and libssh's on Windows, whose ssh.exe can keep none.
// Both say why a login failed in words that ssh_failure() reads.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "reporter/util/channel.h"
#include "reporter/util/ssh.h"

namespace gpu_report {

// Whether a connection, and an attempt to open one, go on after this process has ended.
bool ssh_connections_outlive_process();

// The exit status of a command that never reached the server.
constexpr int k_ssh_failed = 255;

struct SshConnection {
    SshLogin login;
    std::string password = {};    // if there is one, no key is tried
    std::string passphrase = {};  // of the key
    std::chrono::seconds timeout{10};
    std::chrono::seconds keep_open{600};

    // In runtime_dir(), and the same in every process. Nothing of a secret goes into it.
    std::string path() const;

    bool is_open() const;

    // Logs in and runs `remote` in the background, and holds the lock until that is over. It then writes why
    // it failed to the file, or removes the file. Throws SourceError if it cannot begin.
    void start_login(Fd lock, const std::string& remote, const std::string& trouble_file) const;

    // It never logs in anew.
    std::unique_ptr<Channel> start(const std::string& remote, const std::string& input) const;

    // Lets the connection end with its last session.
    void close() const;
};

// Logs in with a key, and runs one command.
CommandResult run_over_ssh(const SshLogin& login, const std::string& remote, const std::string& input,
                           std::chrono::milliseconds limit);

}  // namespace gpu_report
