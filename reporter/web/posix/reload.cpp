#include "reporter/web/posix/reload.h"

#include <cjson/cJSON.h>

#include <climits>
#include <cstdlib>

#include "reporter/util/log.h"
#include "reporter/util/process.h"
#include "reporter/util/reexec.h"
#include "reporter/util/sockets.h"
#include "reporter/util/subprocess.h"
#include "reporter/web/sidecar.h"
#include "spank/base/json.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr const char* k_handover_variable = "GPU_REPORT_HANDOVER";
constexpr std::chrono::seconds k_longest_trial{30};

Listener bind_to_path(const std::string& path) {
    return {socket_bound_to_path(path), path, 0, true};
}

// One that is passed on under the same name is kept. A trial only learns of it.
Listener listener_for(const std::string& name, const cJSON* former,
                      Listener (*bind_anew)(const std::string&)) {
    Socket socket = inherited_socket(number_in(former, "fd", INT_MAX).value_or(-1));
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
          m_listener{copy_of(listener.socket), listener.url, listener.port, listener.is_loopback} {}

    Json told(bool with_socket) const {
        Json object = Json::object();
        object.set("name", m_name)
            .set("url", m_listener.url)
            .set("port", m_listener.port)
            .set("loopback", m_listener.is_loopback);
        if (with_socket) {
            object.set("fd", pass_on_socket(m_listener.socket));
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
    }

    // By a trial in another process, which reads all that the successor will.
    bool can_start() const {
        const CommandResult trial = run_command(
            {m_arguments, environment_for(handover(false).set("trial", true)), {}, {}}, k_longest_trial);
        if (!trial.ok()) {
            log_error("keeping_old_config"_msg(trial.errors.empty() ? trial.failure()
                                                                    : verbatim(trim(trial.errors))));
        }
        return trial.ok();
    }

    void start(const std::string& sessions) const {
        replace_program(m_arguments, environment_for(handover(true).set("sessions", pass_on_text(sessions))));
    }

private:
    Json handover(bool with_sockets) const {
        Json object = Json::object();
        object.set("listener", m_listener.told(with_sockets))
            .set("socket", m_socket ? m_socket->told(with_sockets) : nullptr);
        return object;
    }

    static std::vector<std::string> environment_for(const Json& handover) {
        std::vector<std::string> variables = current_environment();
        variables.push_back(std::string(k_handover_variable) + "=" + handover.print());
        return variables;
    }

    Bequest m_listener;
    std::optional<Bequest> m_socket;
    std::vector<std::string> m_arguments = own_command_line();
};

}  // namespace

void run_reloading_sidecar(const Settings& settings) {
    hold_back_hangups();
    const char* const told = std::getenv(k_handover_variable);
    const JsonTree former = parse_json(told != nullptr ? told : "");
    unsetenv(k_handover_variable);

    const SidecarSettings& serve = settings.serve;
    SidecarStart start{listener_for(serve.listen, cJSON_GetObjectItem(former.get(), "listener"), bind_to)};
    const cJSON* const former_socket = cJSON_GetObjectItem(former.get(), "socket");
    if (!serve.socket.empty()) {
        start.socket.emplace(listener_for(serve.socket, former_socket, bind_to_path));
    } else if (const auto fd = number_in(former_socket, "fd", INT_MAX)) {
        inherited_socket(*fd);  // and closes it
    }
    if (flag_in(former.get(), "trial")) {
        check_sidecar(settings, start.listener);
        exit_now(0);
    }
    if (const auto fd = number_in(former.get(), "sessions", INT_MAX)) {
        start.sessions = inherited_text(*fd);
        reap_inherited_children();
        log_note("took_new_config"_msg);
    }
    const Successor successor(serve, start);
    start.wants_reload = [&] { return take_hangup() && successor.can_start(); };
    start.hand_over = std::bind_front(&Successor::start, &successor);
    run_sidecar(settings, std::move(start));
}

}  // namespace gpu_report
