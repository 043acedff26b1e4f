#include "reporter/util/posix/launcher.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <future>
#include <thread>

#include "reporter/util/subprocess.h"
#include "spank/base/file.h"

namespace gpu_report {
namespace {

struct Launch {
    const std::function<pid_t(const StandardFiles&)>& start;
    std::promise<pid_t> pid;
};

// Carries a launch's address, and its files, from one table of files to the other.
class LaunchMessage {
public:
    explicit LaunchMessage(Launch* launch = nullptr, const StandardFiles& files = {}) : m_launch(launch) {
        m_message.msg_iov = &m_body;
        m_message.msg_iovlen = 1;
        m_message.msg_control = m_control.data();
        m_message.msg_controllen = m_control.size();
        header()->cmsg_len = CMSG_LEN(sizeof(files));
        header()->cmsg_level = SOL_SOCKET;
        header()->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header()), files.data(), sizeof(files));
    }
    LaunchMessage(const LaunchMessage&) = delete;
    LaunchMessage& operator=(const LaunchMessage&) = delete;

    bool send(int socket) {
        ++sent_count();
        return TEMP_FAILURE_RETRY(sendmsg(socket, &m_message, MSG_NOSIGNAL)) > 0;
    }

    bool receive(int socket) {
        return syscall(SYS_recvmsg, socket, &m_message, MSG_CMSG_CLOEXEC) > 0 && sent_count() > 0;
    }

    Launch& launch() const { return *static_cast<Launch*>(m_launch); }

    // Those that did not arrive are -1.
    StandardFiles files() {
        StandardFiles files{-1, -1, -1};
        if (header() != nullptr) {
            std::memcpy(files.data(), CMSG_DATA(header()), header()->cmsg_len - CMSG_LEN(0));
        }
        return files;
    }

private:
    // What a sender wrote before it counted is visible to a receiver who has read the count.
    static std::atomic<uint64_t>& sent_count() {
        static std::atomic<uint64_t> count;
        return count;
    }

    cmsghdr* header() { return CMSG_FIRSTHDR(&m_message); }

    void* m_launch;
    iovec m_body{&m_launch, sizeof(m_launch)};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(StandardFiles))> m_control{};
    msghdr m_message{};
};

Fd& socket_to_launcher() {
    static Fd socket;
    return socket;
}

// This and recvmsg bypass libc, where ThreadSanitizer would take the numbers for those of the other table.
void close_copies(const StandardFiles& files) {
    for (const int file : files) {
        syscall(SYS_close, file);
    }
}

void carry_out(Launch& launch, const StandardFiles& files) {
    // The launch is gone as soon as its caller has the pid.
    std::promise<pid_t> promise = std::move(launch.pid);
    const pid_t pid = files.back() < 0 ? -EMFILE : launch.start(files);
    close_copies(files);
    promise.set_value(pid);
}

[[noreturn]] void serve_launches(int socket) {
    for (;;) {
        LaunchMessage launch_message;
        if (!launch_message.receive(socket)) {
            continue;
        }
        // A thread for each, because the program itself may lie on a mount that hangs.
        try {
            std::thread(carry_out, std::ref(launch_message.launch()), launch_message.files()).detach();
        } catch (const std::system_error&) {
            carry_out(launch_message.launch(), launch_message.files());
        }
    }
}

}  // namespace

void start_launcher() {
    std::array<int, 2> ends{};
    if (socket_to_launcher() || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        return;
    }
    Fd ours(ends[0]);
    const Fd its(ends[1]);
    std::promise<bool> outcome;
    std::future<bool> has_own_files = outcome.get_future();
    std::thread([socket = its.get(), own = std::move(outcome)]() mutable {
        sigset_t signals;
        sigfillset(&signals);
        pthread_sigmask(SIG_BLOCK, &signals, nullptr);
        const bool is_apart = unshare(CLONE_FILES) == 0;
        own.set_value(is_apart);
        if (is_apart) {
            serve_launches(socket);
        }
    }).detach();
    if (has_own_files.get()) {
        socket_to_launcher() = std::move(ours);
    }
}

pid_t launch(const StandardFiles& files, const std::function<pid_t(const StandardFiles&)>& start) {
    if (!socket_to_launcher()) {
        return start(files);
    }
    Launch request{start, {}};
    std::future<pid_t> pid = request.pid.get_future();
    return LaunchMessage(&request, files).send(socket_to_launcher().get()) ? pid.get() : -errno;
}

}  // namespace gpu_report
