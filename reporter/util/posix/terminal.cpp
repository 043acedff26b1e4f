#include "reporter/util/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "reporter/util/subprocess.h"
#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

int fd_of(Stream stream) {
    return stream == Stream::output ? STDOUT_FILENO : STDERR_FILENO;
}

}  // namespace

bool write_to(Stream stream, std::string_view text) {
    return write_all(fd_of(stream), text) == text.size();
}

std::optional<TerminalSize> terminal_size(Stream stream) {
    if (isatty(fd_of(stream)) == 0) {
        return std::nullopt;
    }
    winsize size{};
    ioctl(fd_of(stream), TIOCGWINSZ, &size);
    return TerminalSize{size.ws_col, size.ws_row};
}

bool input_is_terminal() {
    return isatty(STDIN_FILENO) != 0;
}

bool output_takes_utf8() {
    for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
        if (const std::string locale = to_lower(environment_variable(name)); !locale.empty()) {
            return locale.find("utf") != std::string::npos;
        }
    }
    return false;
}

bool terminal_takes_escapes() {
    return environment_variable("TERM") != "dumb";
}

std::string read_line(const Message& prompt, bool is_secret) {
    termios saved{};
    const bool is_terminal = tcgetattr(STDIN_FILENO, &saved) == 0;
    if (is_terminal) {
        termios quiet = saved;
        quiet.c_lflag = is_secret ? (quiet.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL : quiet.c_lflag;
        tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
        write_to(Stream::errors, prompt.text());
    }
    std::string line;
    std::getline(std::cin, line);
    if (is_terminal) {
        tcsetattr(STDIN_FILENO, TCSANOW, &saved);
    }
    return line.substr(0, line.find('\r'));
}

struct Keyboard::State {
    Fd signals;
    termios saved{};
    bool is_terminal = false;
};

Keyboard::Keyboard() : m_state(std::make_unique<State>()) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
        sigaddset(&signals, number);
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    m_state->signals = Fd(signalfd(-1, &signals, SFD_CLOEXEC));
    m_state->is_terminal = tcgetattr(STDIN_FILENO, &m_state->saved) == 0;
    if (m_state->is_terminal) {
        termios raw = m_state->saved;
        raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
        raw.c_cc[VMIN] = 1;
        raw.c_cc[VSUSP] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
}

Keyboard::~Keyboard() {
    if (m_state->is_terminal) {
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &m_state->saved);
    }
}

Keyboard::Input Keyboard::wait(std::chrono::milliseconds limit) {
    std::array<pollfd, 2> watches = {
        {{m_state->signals.get(), POLLIN, 0}, {m_state->is_terminal ? STDIN_FILENO : -1, POLLIN, 0}}};
    if (poll(watches.data(), watches.size(), static_cast<int>(limit.count())) <= 0) {
        return {};
    }
    signalfd_siginfo signal{};
    if (watches[0].revents != 0 && read(m_state->signals.get(), &signal, sizeof signal) > 0) {
        return {signal.ssi_signo == SIGWINCH || signal.ssi_signo == SIGTSTP ? Input::resized : Input::stop};
    }
    std::array<char, 64> buffer{};
    const ssize_t got = read(STDIN_FILENO, buffer.data(), buffer.size());
    return got > 0 ? Input{Input::keys, {buffer.data(), static_cast<size_t>(got)}} : Input{Input::stop};
}

}  // namespace gpu_report
