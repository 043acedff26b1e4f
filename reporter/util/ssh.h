// Runs OpenSSH's client so that it never prompts, and never trusts a host key that it does not know.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/util/subprocess.h"

namespace gpu_report {

struct SshLogin {
    std::string host;
    std::string user;  // empty for what ssh's own config says
    std::vector<std::string> options;
};

// Logs in with a key, an agent or whatever else needs no typing. `remote` is shell code.
Command ssh_command(const SshLogin& login, const std::string& remote);

// Logs in with the password alone, tried once. It travels on ssh's standard input, where this program, run by
// ssh as its askpass, picks it up. So it is in no command line, environment or file. When it has
// handed the password over, the askpass writes `receipt` to ssh's standard error.
Command ssh_password_command(const SshLogin& login, const std::string& password, const std::string& remote,
                             const std::string& receipt = {});

// The same for a key that has a passphrase. The remote command gets no input.
Command ssh_passphrase_command(SshLogin login, const std::string& passphrase, const std::string& remote);

bool is_run_as_askpass();
int answer_askpass(std::string_view prompt);

struct SshFailure {
    enum Kind { refused_login, unknown_host_key, changed_host_key, unreachable };

    Kind kind = unreachable;
    Message text;
};

// Why a login failed, from what ssh printed.
SshFailure ssh_failure(const CommandResult& result);

}  // namespace gpu_report
