#include "reporter/util/known_hosts.h"

#include <vector>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"
#include "spank/base/random_id.h"
#include "spank/base/text.h"

namespace gpu_report {

namespace {

constexpr std::chrono::seconds k_local_tool_limit{10};

CommandResult greet(SshLogin login, std::vector<std::string> options, std::chrono::seconds limit) {
    options.insert(options.end(), {"-o", "PreferredAuthentications=none", "-o", "ControlPath=none"});
    login.options.insert(login.options.begin(), options.begin(), options.end());
    return run_command(ssh_command(login, "exit 0"), limit);
}

// The first word of what ssh's config and options make of a setting. Empty if it has none.
std::string ssh_setting(const SshLogin& login, std::string_view name) {
    Command command = ssh_command(login, "");
    command.arguments.insert(command.arguments.begin() + 1, "-G");
    const CommandResult config = run_command(command, k_local_tool_limit);
    if (!config.ok()) {
        throw SourceError("ssh_tells_no_settings"_msg(config.failure()));
    }
    for (const auto line : split(config.output, "\n")) {
        if (const auto words = split_words(line); words.size() > 1 && words[0] == name) {
            return std::string(words[1]);
        }
    }
    return {};
}

}  // namespace

HostKey read_host_key(const SshLogin& login, std::chrono::seconds limit) {
    const CommandResult first = greet(login, {}, limit);
    const SshFailure failure = ssh_failure(first);
    if (first.ok() || failure.kind == SshFailure::refused_login) {
        return {};
    }
    if (failure.kind == SshFailure::unreachable) {
        throw SourceError(failure.text);
    }
    const std::string file = runtime_dir() + "/" + random_id();
    const CommandResult second = greet(login,
                                       {"-o", "StrictHostKeyChecking=accept-new", "-o",
                                        "UserKnownHostsFile=" + file, "-o", "GlobalKnownHostsFile=/dev/null"},
                                       limit);
    const std::string lines = read_file(file).value_or("");
    remove_file(file);
    const CommandResult listing =
        run_command({{"ssh-keygen", "-l", "-f", "-"}, {}, lines, {}}, k_local_tool_limit);
    const auto words = split_words(listing.output);
    if (!listing.ok() || words.size() < 2) {
        throw SourceError("cannot_fetch_host_key"_msg(second.failure()));
    }
    return {std::string(words[1]), lines, failure.kind == SshFailure::changed_host_key};
}

std::string known_hosts_file(const SshLogin& login) {
    return expand_home(ssh_setting(login, "userknownhostsfile"));
}

void forget_host_keys(const SshLogin& login) {
    const std::string file = known_hosts_file(login);
    std::string name = ssh_setting(login, "hostkeyalias");
    if (name.empty()) {
        const std::string host = ssh_setting(login, "hostname");
        const std::string port = ssh_setting(login, "port");
        name = port == "22" ? host : "[" + host + "]:" + port;
    }
    if (const CommandResult result =
            run_command({{"ssh-keygen", "-f", file, "-R", name}, {}, {}, {}}, k_local_tool_limit);
        !result.ok() && path_exists(file)) {
        throw SourceError("cannot_remove_old_host_key"_msg(file, result.failure()));
    }
}

}  // namespace gpu_report
