#include "reporter/util/reexec.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "reporter/util/posix/spawn.h"
#include "reporter/util/process.h"
#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

sigset_t only_hangup() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    return signals;
}

}  // namespace

void hold_back_hangups() {
    const sigset_t signals = only_hangup();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool take_hangup() {
    const sigset_t signals = only_hangup();
    const timespec no_wait{};
    return sigtimedwait(&signals, nullptr, &no_wait) >= 0;
}

std::vector<std::string> own_command_line() {
    const std::string line = read_file("/proc/self/cmdline").value();
    const auto words = split(line, std::string_view("\0", 1));
    std::vector<std::string> all(words.begin(), words.end() - 1);
    all.front() = program_path();
    return all;
}

int pass_on_socket(const Socket& socket) {
    if (fcntl(socket.get(), F_SETFD, 0) != 0) {
        throw_errno("pass on", "a socket");
    }
    return socket.get();
}

int pass_on_text(const std::string& text) {
    // A copy stays open across exec.
    const int file = dup(input_file(text).get());
    if (file < 0) {
        throw_errno("pass on", "a file");
    }
    return file;
}

Socket inherited_socket(int number) {
    return Socket(fcntl(number, F_SETFD, FD_CLOEXEC) == 0 ? number : -1);
}

std::string inherited_text(int number) {
    const Fd file(number);
    return read_file("/proc/self/fd/" + std::to_string(number)).value_or("");
}

Socket copy_of(const Socket& socket) {
    return Socket(fcntl(socket.get(), F_DUPFD_CLOEXEC, 3));
}

void replace_program(const std::vector<std::string>& command_line,
                     const std::vector<std::string>& environment) {
    execve(command_line.front().c_str(), pointers_to(command_line).data(), pointers_to(environment).data());
    throw_errno("run", command_line.front());
}

void reap_inherited_children() {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
}

}  // namespace gpu_report
