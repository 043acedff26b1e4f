#include "reporter/util/ssh.h"

#include <algorithm>
#include <array>

#include "reporter/util/file_system.h"
#include "reporter/util/process.h"
#include "reporter/util/terminal.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_askpass_mark = "GPU_REPORT_IS_ASKPASS";
constexpr const char* k_askpass_receipt = "GPU_REPORT_ASKPASS_RECEIPT";

// ssh keeps the first value that it is given for an option, so `fixed` cannot be overridden.
Command command_for(const SshLogin& login, const std::vector<std::string>& fixed, const std::string& remote) {
    Command command{{"ssh", "-T"}, {}, {}, {}};
    std::vector<std::string>& words = command.arguments;
    for (const std::string& option : fixed) {
        words.insert(words.end(), {"-o", option});
    }
    words.insert(words.end(), login.options.begin(), login.options.end());
    words.insert(words.end(), {"-o", "StrictHostKeyChecking=yes", "-o", "RemoteCommand=none"});
    if (!login.user.empty()) {
        words.insert(words.end(), {"-l", login.user});
    }
    words.insert(words.end(), {"--", login.host});
    if (!remote.empty()) {
        words.push_back(remote);
    }
    return command;
}

// The askpass answers only a prompt that has this word.
Command with_askpass(Command command, const std::string& word, const std::string& secret,
                     const std::string& receipt) {
    std::vector<std::string> environment = current_environment();
    std::erase_if(environment, [](const std::string& variable) {
        return variable.starts_with("SSH_ASKPASS") || variable.starts_with("DISPLAY=");
    });
    // Before OpenSSH 8.4, as on RHEL 8, an askpass is used only with a display and no terminal.
    environment.insert(environment.end(), {"SSH_ASKPASS=" + program_path(), "SSH_ASKPASS_REQUIRE=force",
                                           "DISPLAY=none", std::string(k_askpass_mark) + "=" + word,
                                           std::string(k_askpass_receipt) + "=" + receipt});
    command.environment = std::move(environment);
    command.input = secret;
    command.in_own_session = true;
    return command;
}

}  // namespace

Command ssh_command(const SshLogin& login, const std::string& remote) {
    return command_for(login, {"BatchMode=yes"}, remote);
}

Command ssh_password_command(const SshLogin& login, const std::string& password, const std::string& remote,
                             const std::string& receipt) {
    return with_askpass(command_for(login,
                                    {"BatchMode=no", "PreferredAuthentications=password,keyboard-interactive",
                                     "PubkeyAuthentication=no", "NumberOfPasswordPrompts=1"},
                                    remote),
                        "password", password, receipt);
}

Command ssh_passphrase_command(SshLogin login, const std::string& passphrase, const std::string& remote) {
    // If ssh does not ask for it, the server must not get it as input.
    login.options.emplace_back("-n");
    return with_askpass(
        command_for(login,
                    {"BatchMode=no", "PreferredAuthentications=publickey", "NumberOfPasswordPrompts=1"},
                    remote),
        "passphrase", passphrase, {});
}

bool is_run_as_askpass() {
    return !environment_variable(k_askpass_mark).empty();
}

int answer_askpass(std::string_view prompt) {
    constexpr int k_standard_input = 0;
    // The ssh of a jump host asks too, but its input is a pipe, and the password is not for it.
    const auto input = info_of(k_standard_input);
    if (to_lower(prompt).find(environment_variable(k_askpass_mark)) == std::string::npos || !input ||
        !input->is_regular) {
        return 1;
    }
    std::string secret(input->size, '\0');
    read_at(k_standard_input, secret.data(), secret.size(), 0, "the password");
    // Reading to the end keeps ssh from passing it on to the remote command.
    if (std::string rest = secret;
        !read_next(k_standard_input, rest) || !write_to(Stream::output, secret + "\n")) {
        return 1;
    }
    write_to(Stream::errors, environment_variable(k_askpass_receipt));
    return 0;
}

SshFailure ssh_failure(const CommandResult& result) {
    const auto mentions = [&](std::string_view text) {
        return result.errors.find(text) != std::string::npos;
    };
    if (mentions("IDENTIFICATION HAS CHANGED")) {
        return {SshFailure::changed_host_key, "ssh_host_key_changed"_msg};
    }
    if (mentions("Host key verification failed")) {
        return {SshFailure::unknown_host_key, "ssh_host_key_unknown"_msg};
    }
    if (mentions("UNPROTECTED PRIVATE KEY")) {
        return {SshFailure::refused_login, "others_may_read_private_key"_msg};
    }
    const bool is_refused = mentions("Permission denied (") || mentions("authentication failures");
    // ssh speaks only English, so other languages put words of their own before the commonest causes.
    const Message said = result.failure();
    const auto known = std::to_array<std::pair<std::string_view, Message>>(
        {{"Permission denied (", "ssh_login_refused"_msg(said)},
         {"authentication failures", "ssh_login_refused"_msg(said)},
         {"Connection refused", "ssh_connection_refused"_msg(said)},
         {"timed out", "ssh_timed_out"_msg(said)},
         {"Could not resolve hostname", "ssh_name_unknown"_msg(said)},
         {"No route to host", "ssh_no_route"_msg(said)},
         {"Network is unreachable", "ssh_no_route"_msg(said)},
         {"Connection closed by", "ssh_connection_closed"_msg(said)},
         {"Connection reset by", "ssh_connection_closed"_msg(said)}});
    const auto* const cause =
        std::ranges::find_if(known, mentions, [](const auto& entry) { return entry.first; });
    return {is_refused ? SshFailure::refused_login : SshFailure::unreachable,
            cause != known.end()
                ? cause->second
                : about(result.outcome == CommandResult::Outcome::not_started ? "ssh" : "", said)};
}

}  // namespace gpu_report
