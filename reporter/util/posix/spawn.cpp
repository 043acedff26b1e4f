#include "reporter/util/posix/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

namespace gpu_report {

namespace {

pid_t start_process(const Command& command, const StandardFiles& standard_files) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (size_t fd = 0; fd < standard_files.size(); ++fd) {
        posix_spawn_file_actions_adddup2(&actions, standard_files.at(fd), static_cast<int>(fd));
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    // Commands rely on these, even if we were started with them ignored.
    for (const int number : {SIGPIPE, SIGCHLD, SIGTERM, SIGALRM}) {
        sigaddset(&signals, number);
    }
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                (command.in_own_session ? POSIX_SPAWN_SETSID : 0)));
    const auto arguments = pointers_to(command.arguments);
    const auto environment = command.environment ? pointers_to(*command.environment) : std::vector<char*>{};
    pid_t pid = 0;
    const int error = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(),
                                   environment.empty() ? environ : environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0 ? pid : -error;
}

}  // namespace

Fd input_file(const std::string& input) {
    Fd file(memfd_create("input", MFD_CLOEXEC));
    if (!file || write_all(file.get(), input) != input.size() || lseek(file.get(), 0, SEEK_SET) != 0) {
        throw_errno("prepare", "a command's input");
    }
    return file;
}

std::optional<int> reap(pid_t pid) {
    int status = 0;
    if (const pid_t ended = waitpid(pid, &status, WNOHANG); ended != pid) {
        return ended == 0 ? std::nullopt : std::optional(k_no_status);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) {
        pointers.push_back(const_cast<char*>(text.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

pid_t spawn(const Command& command, const StandardFiles& standard_files) {
    return launch(standard_files, [&](const StandardFiles& files) { return start_process(command, files); });
}

bool run_to_end(const Command& command, int output) {
    const Fd input = input_file(command.input);
    const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    const pid_t pid = spawn(command, {input.get(), output < 0 ? nowhere.get() : output, nowhere.get()});
    return pid > 0 && waitpid(pid, nullptr, 0) == pid;
}

}  // namespace gpu_report
