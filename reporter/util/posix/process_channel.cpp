#include "reporter/util/posix/process_channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "reporter/util/error.h"
#include "reporter/util/posix/spawn.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;

}  // namespace

ProcessChannel::ProcessChannel(const Command& command) {
    send(command.input);
    // Unlike a pipe, a socket can be written without the risk of SIGPIPE.
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw_errno("prepare", "a command's input");
    }
    m_input = Fd(ends[0]);
    const Fd child_input(ends[1]);
    auto [own_output, child_output] = make_pipe();
    auto [own_errors, child_errors] = make_pipe();
    m_pid = spawn(command, {child_input.get(), child_output.get(), child_errors.get()});
    if (m_pid < 0) {
        throw SourceError("cannot_run"_msg(command.arguments.front(), std::strerror(-m_pid)));
    }
    m_pipes = {std::move(own_output), std::move(own_errors)};
}

ProcessChannel::~ProcessChannel() {
    if (m_pid > 0) {
        kill(m_pid, SIGKILL);
        waitpid(m_pid, nullptr, 0);
    }
}

bool ProcessChannel::pump(std::chrono::milliseconds wait) {
    std::array<pollfd, 3> watches{{{m_pipes[0].get(), POLLIN, 0},
                                   {m_pipes[1].get(), POLLIN, 0},
                                   {m_unsent.empty() ? -1 : m_input.get(), POLLOUT, 0}}};
    if (!m_pipes[0] && !m_pipes[1]) {
        return false;
    }
    poll(watches.data(), watches.size(), static_cast<int>(wait.count()));
    for (size_t which = 0; which < m_pipes.size(); ++which) {
        std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        const ssize_t got =
            watches.at(which).revents != 0 ? read(m_pipes.at(which).get(), buffer.data(), buffer.size()) : -1;
        if (got == 0) {
            m_pipes.at(which).close();
        } else if (got > 0 && (which == 0 || m_result.errors.size() < k_max_errors)) {
            (which == 0 ? output : m_result.errors).append(buffer.data(), static_cast<size_t>(got));
        }
    }
    if (watches[2].revents != 0) {
        const ssize_t sent =
            ::send(m_input.get(), m_unsent.data(), m_unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        m_unsent.erase(0, sent >= 0 ? static_cast<size_t>(sent) : errno == EAGAIN ? 0 : m_unsent.size());
    }
    return static_cast<bool>(m_pipes[0]);
}

CommandResult ProcessChannel::finish(std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    m_unsent.clear();
    m_input.close();
    for (; m_pid > 0; std::this_thread::sleep_for(200us)) {
        const std::optional<int> status = reap(m_pid);
        pump(m_pipes[0] && !status ? 10ms : 0ms);
        if (status) {
            m_pid = -1;
            m_result.status = *status;
        } else if (std::chrono::steady_clock::now() > deadline || output.size() > k_max_command_output) {
            m_result.outcome = CommandResult::Outcome::timed_out;
            break;
        }
    }
    return m_result;
}

}  // namespace gpu_report
