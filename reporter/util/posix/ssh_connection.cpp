#include "reporter/util/ssh_connection.h"

#include <fmt/core.h>
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "reporter/util/posix/process_channel.h"
#include "reporter/util/posix/spawn.h"

namespace gpu_report {

namespace {

// Its standard output is the lock, which is thus held until the attempt is over.
constexpr const char* k_attempt = R"(exec 3<&0
{ if "$@" <&3 >/dev/null 2>"$0.new"; then rm -f "$0" "$0.new"; else mv -f "$0.new" "$0"; fi; } &)";

}  // namespace

bool ssh_connections_outlive_process() {
    return true;
}

bool SshConnection::is_open() const {
    return path_exists(path());
}

void SshConnection::start_login(Fd lock, const std::string& remote, const std::string& trouble_file) const {
    SshLogin place = login;
    place.options.insert(place.options.begin(), {"-S", path(), "-o", "ControlMaster=auto", "-o",
                                                 fmt::format("ControlPersist={}", keep_open.count()), "-o",
                                                 "ClearAllForwardings=yes", "-o", "ForwardAgent=no"});
    place.options.insert(place.options.end(), {"-o", fmt::format("ConnectTimeout={}", timeout.count()), "-o",
                                               "ServerAliveInterval=5", "-o", "ServerAliveCountMax=6"});
    Command command = !password.empty()     ? ssh_password_command(place, password, remote)
                      : !passphrase.empty() ? ssh_passphrase_command(place, passphrase, remote)
                                            : ssh_command(place, remote);
    command.arguments.insert(command.arguments.begin(),
                             {"/bin/sh", "-c", k_attempt, trouble_file, "timeout", "--foreground",
                              std::to_string(3 * timeout.count())});
    command.in_own_session = true;
    if (!is_on_path("ssh")) {
        throw SourceError("ssh_not_installed_here_install"_msg);
    }
    if (!run_to_end(command, lock.get())) {
        throw SourceError("cannot_start_ssh"_msg);
    }
}

std::unique_ptr<Channel> SshConnection::start(const std::string& remote, const std::string& input) const {
    // Without its connection ssh would log in anew, which the ProxyCommand prevents.
    Command command{
        {"ssh", "-T", "-F", "/dev/null", "-S", path(), "-o", "ProxyCommand=false", "--", "server", remote},
        {},
        input,
        {}};
    command.in_own_session = true;
    return std::make_unique<ProcessChannel>(command);
}

void SshConnection::close() const {
    run_command({{"ssh", "-F", "/dev/null", "-S", path(), "-O", "stop", "server"}, {}, {}, {}},
                std::chrono::seconds(2));
}

CommandResult run_over_ssh(const SshLogin& login, const std::string& remote, const std::string& input,
                           std::chrono::milliseconds limit) {
    Command command = ssh_command(login, remote);
    command.input = input;
    return run_command(command, limit);
}

}  // namespace gpu_report
