// The user's known_hosts file. Failures throw SourceError or std::system_error.
#pragma once

#include <chrono>
#include <string>

#include "reporter/util/ssh.h"

namespace gpu_report {

struct HostKey {
    std::string fingerprint;  // empty if it is known already
    std::string lines;        // for known_hosts
    bool is_changed = false;  // known_hosts has another for this server
};

// Asks the server, and sends it no password or key.
HostKey read_host_key(const SshLogin& login, std::chrono::seconds limit);

std::string known_hosts_file(const SshLogin& login);

// Takes the server's keys out of that file, which is kept as it was under its name with .old added.
void forget_host_keys(const SshLogin& login);

}  // namespace gpu_report
