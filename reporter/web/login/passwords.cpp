#include "reporter/web/login/passwords.h"

#include <chrono>

#include "reporter/util/error.h"
#include "reporter/util/log.h"
#include "reporter/util/pam.h"
#include "reporter/util/secrets.h"
#include "reporter/util/ssh.h"
#include "spank/base/text.h"
#include "spank/record/record.h"

namespace gpu_report {
namespace {

constexpr std::chrono::seconds k_ssh_limit{20};

// Whoever lets a user in without the password would do so whatever was typed.
std::nullopt_t refuse_unasked(const Message& checker, const std::string& user) {
    log_warning("lets_in_without_password"_msg(checker, user));
    return std::nullopt;
}

std::optional<std::string> ask_login_host(const SidecarSettings& settings, const std::string& user,
                                          const std::string& password) {
    // ssh keeps the first user and the last control socket that it is given, whatever ssh_options says. A
    // kept connection would need no password.
    SshLogin login{
        settings.login_host, {}, {"-l", user, "-o", "ForwardAgent=no", "-o", "ClearAllForwardings=yes"}};
    login.options.insert(login.options.end(), settings.ssh_options.begin(), settings.ssh_options.end());
    login.options.insert(login.options.end(), {"-S", "none"});
    // The one shows that the host asked for the password, and the other that it then opened a session.
    const std::string receipt = "password sent " + new_secret() + "\n";
    const std::string greeting = new_secret();
    const CommandResult result =
        run_command(ssh_password_command(login, password, "echo " + greeting, receipt), k_ssh_limit);
    const Message host = "the_login_host"_msg(settings.login_host);
    if (result.ok()) {
        if (result.errors.find(receipt) == std::string::npos) {
            return refuse_unasked(host, user);
        }
        if (result.output.find(greeting) == std::string::npos) {
            throw SourceError("login_host_did_not_run_echo"_msg(settings.login_host, user));
        }
        // What the session prints is the user's to choose, so the name cannot be taken from there.
        return user;
    }
    const SshFailure failure = ssh_failure(result);
    const bool has_no_shell = result.status != k_no_status && result.status != 255;
    if (failure.kind == SshFailure::refused_login || has_no_shell) {
        return std::nullopt;
    }
    throw SourceError(joined({host, failure.text}, ": "));
}

}  // namespace

std::optional<std::string> check_password(const SidecarSettings& settings, const std::string& user,
                                          const std::string& password, const std::string& address) {
    if (password.empty() || password.find_first_of("\r\n") != std::string::npos) {
        return std::nullopt;
    }
    if (settings.login != LoginMethod::pam) {
        return ask_login_host(settings, user, password);
    }
    const PamAnswer answer = ask_pam(settings.pam_service, user, password, address);
    return answer.account && !answer.has_asked_for_password
               ? refuse_unasked("the_pam_service"_msg(settings.pam_service), user)
               : answer.account;
}

}  // namespace gpu_report
