#include "reporter/web/posix/reload.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cjson/cJSON.h>

#include <csignal>
#include <cstring>

#include "reporter/util/log.h"
#include "reporter/util/process.h"
#include "reporter/util/sockets.h"
#include "reporter/util/subprocess.h"
#include "reporter/web/sidecar.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_handover_variable = "GPU_REPORT_HANDOVER";
constexpr std::chrono::seconds k_longest_trial{30};

// Anyone may connect, since the kernel tells who has.
Listener bind_to_path(const std::string& path) {
    sockaddr_un address{AF_UNIX, {}};
    if (path.size() >= sizeof address.sun_path) {
        throw InputError("cannot_listen"_msg(path, std::strerror(ENAMETOOLONG)));
    }
    path.copy(address.sun_path, path.size());
    const auto* const name = reinterpret_cast<const sockaddr*>(&address);
    if (struct stat left{}; lstat(path.c_str(), &left) == 0 && S_ISSOCK(left.st_mode) &&
                            connect(new_socket(AF_UNIX).get(), name, sizeof address) != 0 &&
                            errno == ECONNREFUSED) {
        unlink(path.c_str());
    }
    Socket socket = new_socket(AF_UNIX);
    if (bind(socket.get(), name, sizeof address) != 0 || chmod(path.c_str(), 0666) != 0) {
        throw SourceError("cannot_listen"_msg(path, std::strerror(errno)));
    }
    return {std::move(socket), path, 0, true};
}

// One that is passed on under the same name is kept. A trial only learns of it.
Listener listener_for(const std::string& name, const cJSON* former,
                      Listener (*bind_anew)(const std::string&)) {
    const int fd = number_in(former, "fd", INT_MAX).value_or(-1);
    Socket socket(fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fd : -1);
    if (text_in(former, "name") != name) {
        return bind_anew(name);
    }
    return {std::move(socket), std::string(text_in(former, "url")),
            number_in(former, "port", INT_MAX).value_or(0), flag_in(former, "loopback")};
}

// A listener, as its successor is told of it.
class Bequest {
public:
    Bequest(std::string name, const Listener& listener)
        : m_name(std::move(name)),
          m_listener{Socket(fcntl(listener.socket.get(), F_DUPFD_CLOEXEC, 3)), listener.url, listener.port,
                     listener.is_loopback} {}

    Json told(bool with_socket) const {
        Json object = Json::object();
        object.set("name", m_name)
            .set("url", m_listener.url)
            .set("port", m_listener.port)
            .set("loopback", m_listener.is_loopback);
        if (with_socket && fcntl(m_listener.socket.get(), F_SETFD, 0) == 0) {
            object.set("fd", m_listener.socket.get());
        }
        return object;
    }

private:
    std::string m_name;
    Listener m_listener;
};

class Successor {
public:
    Successor(const SidecarSettings& serve, const SidecarStart& start)
        : m_listener(serve.listen, start.listener) {
        if (start.socket) {
            m_socket.emplace(serve.socket, *start.socket);
        }
        const std::string line = read_file("/proc/self/cmdline").value();
        const auto words = split(line, std::string_view("\0", 1));
        m_arguments.assign(words.begin(), words.end() - 1);
        m_arguments.front() = program_path();
    }

    // By a trial in another process, which reads all that the successor will.
    bool can_start() const {
        const CommandResult trial = run_command(
            {m_arguments, environment_with(handover(false).set("trial", true)), {}, {}}, k_longest_trial);
        if (!trial.ok()) {
            log_error("keeping_old_config"_msg(trial.errors.empty() ? trial.failure()
                                                                    : verbatim(trim(trial.errors))));
        }
        return trial.ok();
    }

    void start(const std::string& sessions) const {
        const Fd file(memfd_create("sessions", 0));
        if (!file || write_all(file.get(), sessions) != sessions.size()) {
            throw_errno("pass on", "the sessions");
        }
        const std::vector<std::string> environment =
            environment_with(handover(true).set("sessions", file.get()));
        execve(m_arguments.front().c_str(), pointers_to(m_arguments).data(), pointers_to(environment).data());
        throw_errno("run", m_arguments.front());
    }

private:
    Json handover(bool with_sockets) const {
        Json object = Json::object();
        object.set("listener", m_listener.told(with_sockets))
            .set("socket", m_socket ? m_socket->told(with_sockets) : nullptr);
        return object;
    }

    static std::vector<std::string> environment_with(const Json& handover) {
        std::vector<std::string> all{std::string(k_handover_variable) + "=" + handover.print()};
        for (char** variable = environ; *variable != nullptr; ++variable) {
            all.emplace_back(*variable);
        }
        return all;
    }

    static std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
        std::vector<char*> pointers(texts.size() + 1);
        std::ranges::transform(texts, pointers.begin(),
                               [](const std::string& text) { return const_cast<char*>(text.c_str()); });
        return pointers;
    }

    Bequest m_listener;
    std::optional<Bequest> m_socket;
    std::vector<std::string> m_arguments;
};

}  // namespace

void run_reloading_sidecar(const Settings& settings) {
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &hangup, nullptr);
    const char* const told = std::getenv(k_handover_variable);
    const JsonTree former = parse_json(told != nullptr ? told : "");
    unsetenv(k_handover_variable);

    const SidecarSettings& serve = settings.serve;
    SidecarStart start{listener_for(serve.listen, cJSON_GetObjectItem(former.get(), "listener"), bind_to)};
    const cJSON* const former_socket = cJSON_GetObjectItem(former.get(), "socket");
    if (!serve.socket.empty()) {
        start.socket.emplace(listener_for(serve.socket, former_socket, bind_to_path));
    } else if (const auto fd = number_in(former_socket, "fd", INT_MAX)) {
        close(*fd);
    }
    if (flag_in(former.get(), "trial")) {
        check_sidecar(settings, start.listener);
        exit_now(0);
    }
    if (const auto fd = number_in(former.get(), "sessions", INT_MAX)) {
        const Fd file(*fd);
        start.sessions = read_file("/proc/self/fd/" + std::to_string(*fd)).value_or("");
        // The commands that were running for its threads.
        while (waitpid(-1, nullptr, WNOHANG) > 0) {
        }
        log_note("took_new_config"_msg);
    }
    const Successor successor(serve, start);
    start.wants_reload = [&] {
        const timespec no_wait{};
        return sigtimedwait(&hangup, nullptr, &no_wait) >= 0 && successor.can_start();
    };
    start.hand_over = std::bind_front(&Successor::start, &successor);
    run_sidecar(settings, std::move(start));
}

}  // namespace gpu_report
