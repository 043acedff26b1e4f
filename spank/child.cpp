#include "spank/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>
#include <tuple>

#include <grp.h>
#include <pwd.h>
#include <stdexcept>

#include "spank/base/text.h"

namespace gpu_report::spank {
namespace {

using namespace std::chrono_literals;

// slurmd waits for its helper's pipes to close. The numbers stay taken, so that libslurm, which remembers
// its log's descriptor, cannot write into a file of ours.
void drop_descriptors_except(int kept, int also_kept) {
    const Fd null(open("/dev/null", O_RDWR));
    const Fd listing(open("/proc/self/fd", O_RDONLY | O_DIRECTORY));
    for (const std::string& name : list_directory(listing.get(), "/proc/self/fd")) {
        const int fd = parse_number<int>(name).value_or(kept);
        if (fd != kept && fd != also_kept && fd != null.get() && fd != listing.get() &&
            fcntl(fd, F_GETFD) >= 0) {
            dup2(null.get(), fd);
        }
    }
}

void reset_signals() {
    for (int number = 1; number < NSIG; ++number) {
        std::signal(number, number == SIGPIPE || number == SIGXFSZ ? SIG_IGN : SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

Child::Child(const Work& work, Fd handed_over) {
    auto [read_end, write_end] = make_pipe();
    m_pid = fork();
    if (m_pid < 0) {
        throw_errno("start", "a process");
    }
    if (m_pid == 0) {
        // _exit, because Slurm's exit handlers are not ours to run.
        try {
            reset_signals();
            drop_descriptors_except(write_end.get(), handed_over.get());
            work(write_end);
        } catch (const std::exception& error) {
            write_all(write_end.get(), error.what());
            _exit(1);
        }
        _exit(0);
    }
    m_pipe = std::move(read_end);
    handed_over.close();
}

Child::~Child() {
    kill();
    // A process stuck in the kernel cannot be reaped, and is not waited for.
    for (int tries = 0; tries < 500 && waitpid(m_pid, nullptr, WNOHANG) == 0; ++tries) {
        std::this_thread::sleep_for(100us);
    }
}

void Child::kill() const {
    // The pid is ours only while the child can be waited for.
    siginfo_t info{};
    if (waitid(P_PID, static_cast<id_t>(m_pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        info.si_pid == 0) {
        ::kill(m_pid, SIGKILL);
    }
}

bool Child::wait(std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (m_pipe) {
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        pollfd watch{m_pipe.get(), POLLIN, 0};
        const int ready = poll(&watch, 1, static_cast<int>(std::max(left, 0ms).count()));
        if (ready == 0 || (ready < 0 && errno != EINTR)) {
            return false;
        }
        if (ready > 0) {
            std::array<char, 4096> buffer{};
            const ssize_t got = read(m_pipe.get(), buffer.data(), buffer.size());
            if (got > 0) {
                m_answer.append(buffer.data(), static_cast<size_t>(got));
            } else if (got == 0 || errno != EINTR) {
                m_pipe.close();
            }
        }
    }
    return true;
}

std::optional<std::string> ask_child(std::chrono::milliseconds limit,
                                     const std::function<std::string()>& work, Fd handed_over) {
    Child child(
        [&](Fd& answer) {
            end_with_parent();
            write_all(answer.get(), work());
        },
        std::move(handed_over));
    return child.wait(limit) ? std::optional(child.answer()) : std::nullopt;
}

void become(const std::string& user) {
    if (user.empty()) {
        return;
    }
    const passwd* account = getpwnam(user.c_str());
    if (account == nullptr) {
        throw std::runtime_error("user=" + user + " in plugstack.conf is not an account on this node");
    }
    const uid_t uid = account->pw_uid;
    const gid_t gid = account->pw_gid;
    if (uid != geteuid() && (initgroups(user.c_str(), gid) != 0 || setgid(gid) != 0 || setuid(uid) != 0)) {
        throw_errno("become the user", user);
    }
}

void end_with_parent() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void detach() {
    // slurmd kills its helper's process group when the hook returns.
    setsid();
    const pid_t pid = fork();
    if (pid < 0) {
        throw_errno("start", "a process");
    }
    if (pid > 0) {
        _exit(0);
    }
    prctl(PR_SET_NAME, "gpu-report-spool");
    std::ignore = chdir("/");
}

}  // namespace gpu_report::spank
