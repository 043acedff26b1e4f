#include "reporter/util/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <list>
#include <thread>

#include "reporter/util/posix/spawn.h"
#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Clock = std::chrono::steady_clock;
using Outcome = CommandResult::Outcome;

class Process {
public:
    Process(const Command& command, CommandResult& result, Clock::time_point deadline)
        : m_command(command), m_result(result), m_deadline(deadline) {
        result.status = k_no_status;
        const Fd input = input_file(command.input);
        auto [output, child_output] = make_pipe();
        auto [errors, child_errors] = make_pipe();
        fcntl(output.get(), F_SETPIPE_SZ, 1 << 20);
        m_pid = spawn(command, {input.get(), child_output.get(), child_errors.get()});
        if (m_pid < 0) {
            result.outcome = Outcome::not_started;
            result.why_not_started =
                -m_pid == ENOENT ? "not_installed_or_not_on"_msg : verbatim(std::strerror(-m_pid));
            result.errors = result.why_not_started.english();
            return;
        }
        m_pipes = {std::move(output), std::move(errors)};
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { stop(Outcome::timed_out); }

    Clock::time_point deadline() const { return m_deadline; }
    bool has_pipes() const { return m_pipes[0] || m_pipes[1]; }

    void watch(std::vector<pollfd>& watches) const {
        for (const Fd& pipe : m_pipes) {
            watches.push_back({pipe.get(), POLLIN, 0});
        }
    }

    void read_from(size_t which) {
        std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        const ssize_t got = read(m_pipes.at(which).get(), buffer.data(), buffer.size());
        const std::string_view piece(buffer.data(), static_cast<size_t>(std::max<ssize_t>(got, 0)));
        if (got == 0 || (got < 0 && errno != EINTR)) {
            m_pipes.at(which).close();
        } else if (which == 1) {
            m_result.errors += piece.substr(0, k_max_errors - m_result.errors.size());
            if (!m_command.fatal_error.empty() &&
                m_result.errors.find(m_command.fatal_error) != std::string::npos) {
                m_result.status = 1;
                stop(Outcome::exited);
            }
        } else if (m_command.on_output) {
            m_command.on_output(piece);
        } else if ((m_result.output += piece).size() > m_command.max_output) {
            stop(Outcome::too_much_output);
        }
    }

    bool finished() {
        if (const auto status = m_pid > 0 && !has_pipes() ? reap(m_pid) : std::nullopt) {
            m_result.status = *status;
            m_pid = -1;
        } else if (Clock::now() >= m_deadline) {
            stop(Outcome::timed_out);
        }
        return m_pid < 0;
    }

private:
    void stop(Outcome outcome) {
        if (m_pid < 0) {
            return;
        }
        kill(m_pid, SIGKILL);
        // A process stuck in a driver does not die, and is not waited for.
        for (int tries = 0; tries < 100 && !reap(m_pid); ++tries) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        m_pid = -1;
        m_pipes = {};
        m_result.outcome = outcome;
    }

    const Command& m_command;
    CommandResult& m_result;
    Clock::time_point m_deadline;
    pid_t m_pid = -1;
    std::array<Fd, 2> m_pipes;
};

void wait_for_output(std::list<Process>& running) {
    std::vector<pollfd> watches;
    auto wake = Clock::time_point::max();
    for (const Process& process : running) {
        process.watch(watches);
        // One that has closed its pipes is about to exit.
        wake = std::min(
            wake, process.has_pipes() ? process.deadline() : Clock::now() + std::chrono::microseconds(200));
    }
    const int64_t wait = std::max<int64_t>(std::chrono::nanoseconds(wake - Clock::now()).count(), 0);
    const timespec timeout{wait / 1'000'000'000, wait % 1'000'000'000};
    if (ppoll(watches.data(), watches.size(), &timeout, nullptr) <= 0) {
        return;
    }
    auto watch = watches.begin();
    for (Process& process : running) {
        for (size_t which = 0; which < 2; ++which, ++watch) {
            if (watch->revents != 0) {
                process.read_from(which);
            }
        }
    }
}

}  // namespace

void keep_exit_statuses() {
    std::signal(SIGCHLD, SIG_DFL);
}

bool is_on_path(std::string_view program) {
    const std::string path = environment_variable("PATH");
    return std::ranges::any_of(split(path, ":"), [&](std::string_view directory) {
        return access((std::string(directory) + "/" + std::string(program)).c_str(), X_OK) == 0;
    });
}

std::vector<CommandResult> run_commands(const std::vector<Command>& commands, std::chrono::milliseconds limit,
                                        size_t at_once) {
    std::vector<CommandResult> results(commands.size());
    std::list<Process> running;
    for (size_t next = 0; next < commands.size() || !running.empty();) {
        for (; next < commands.size() && running.size() < at_once; ++next) {
            running.emplace_back(commands[next], results[next], Clock::now() + limit);
        }
        wait_for_output(running);
        running.remove_if([](Process& process) { return process.finished(); });
    }
    return results;
}

size_t raise_open_file_limit() {
    static const size_t most = [] {
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 32768));
        setrlimit(RLIMIT_NOFILE, &limit);
        return limit.rlim_cur;
    }();
    return most;
}

std::vector<std::string> current_environment() {
    std::vector<std::string> variables;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        variables.emplace_back(*variable);
    }
    return variables;
}

std::string environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

}  // namespace gpu_report
