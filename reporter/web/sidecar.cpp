#include "reporter/web/sidecar.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>

#include "reporter/hosts/host_list.h"
#include "reporter/http/server.h"
#include "reporter/util/browser.h"
#include "reporter/util/process.h"
#include "reporter/util/stop_signals.h"
#include "reporter/util/subprocess.h"
#include "reporter/web/api.h"
#include "reporter/web/host_api.h"
#include "reporter/web/login/authenticator.h"
#include "reporter/web/pages.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_api = "/api/v1/";
constexpr std::string_view k_host_api = "/api/v1/hosts/";

PollRequest everything_in(const Settings& settings) {
    PollRequest request;
    request.remotes = settings.remotes;
    request.hosts = settings.hosts;
    request.host_rules = settings.host_rules;
    request.may_lack_slurm = settings.serve.is_personal();
    request.slurm_timeout = settings.slurm_timeout;
    request.live.jobs = JobQuery::planning;
    request.live.with_gpu_memory = true;
    request.live.state_dir = settings.state_dir;
    request.live.state_dir_breakers = settings.state_dir_breakers;
    request.telemetry = settings.serve.with_telemetry ? std::optional(settings.telemetry) : std::nullopt;
    request.wants_telemetry = [](const Node&) { return true; };
    return request;
}

void finish_requests(std::deque<HttpServer>& servers) {
    using namespace std::chrono_literals;
    std::ranges::for_each(servers, &HttpServer::stop_accepting);
    const auto deadline = std::chrono::steady_clock::now() + 5s;
    do {
        std::this_thread::sleep_for(20ms);
    } while (std::ranges::any_of(servers, &HttpServer::is_answering) &&
             std::chrono::steady_clock::now() < deadline);
}

class Sidecar {
public:
    Sidecar(const Settings& settings, const Listener& listener)
        : m_settings(settings),
          m_authenticator(settings, listener),
          m_pages(settings.serve.is_personal()),
          m_privacy(settings),
          m_sync_service(settings, m_privacy),
          m_recorder(settings),
          m_poller(everything_in(settings), std::chrono::seconds(settings.serve.poll_every),
                   [this](const PollTarget& target, const Cluster& cluster) {
                       if (target.is_local && !m_settings.serve.is_personal()) {
                           m_privacy.observe(cluster.config);
                           m_recorder.observe(cluster);
                       }
                   }),
          m_api(settings, m_poller, m_privacy, m_sync_service, m_recorder, m_requests),
          m_host_api(settings, [this] { follow_host_list(); }),
          m_hosts(settings.hosts),
          m_routes(all_routes()) {}

    SyncService& sync_service() { return m_sync_service; }
    UtilisationRecorder& recorder() { return m_recorder; }
    Authenticator& authenticator() { return m_authenticator; }

    // A list that cannot be read leaves the last one in force.
    void follow_host_list() {
        const std::lock_guard lock(m_hosts_mutex);
        try {
            if (std::vector<SshHost> hosts = load_hosts(m_settings); hosts != m_hosts) {
                m_poller.set_hosts(m_hosts = std::move(hosts));
            }
            m_list_problems.note({});
        } catch (const InputError& error) {
            m_list_problems.note(message_of(error));
        }
    }

    HttpResponse respond(const HttpRequest& request) {
        HttpResponse response = route_or_refuse(request);
        for (auto& [name, value] : response.headers) {
            value += name == "Content-Security-Policy" ? m_framing : "";
        }
        ++m_requests.by_hundreds.at(static_cast<size_t>(response.status / 100));
        return response;
    }

private:
    HttpResponse route_or_refuse(const HttpRequest& request) {
        try {
            m_authenticator.check_origin(request);
            return route(request);
        } catch (const HttpError& error) {
            return refusal_of(request, error.status, error.message());
        } catch (const InputError& error) {
            return refusal_of(request, 400, error.message());
        } catch (const AccessError& error) {
            return refusal_of(request, 403, error.message());
        } catch (const std::runtime_error& error) {
            return refusal_of(request, 503, message_of(error));
        }
    }

    Viewer admitted(const HttpRequest& request) const {
        Viewer viewer = m_authenticator.identify(request);
        if (!m_authenticator.admits(viewer)) {
            throw HttpError(401, "log_in_first_or_send"_msg);
        }
        return viewer;
    }

    std::vector<Route> all_routes() {
        std::vector<Route> routes = m_api.routes();
        const auto add = [&](const char* method, std::string_view path, Route::Entry entry, auto respond) {
            routes.push_back(
                {method,
                 std::string(path),
                 entry,
                 {"json"},
                 [respond](const HttpRequest& request, const Viewer&) { return respond(request); }});
        };
        add("GET", "/api/v1/session", Route::open,
            [this](const HttpRequest& request) { return HttpResponse::json(session_of(request)); });
        add("GET", "/api/v1/labels", Route::open,
            [](const HttpRequest&) { return HttpResponse::json(labels_json()); });
        add("GET", "/api/v1/routes", Route::needs_admission,
            [this](const HttpRequest&) { return HttpResponse::json(routes_json()); });
        add("GET", "/healthz", Route::open,
            [this](const HttpRequest&) { return HttpResponse::json(health()); });
        add("POST", "/api/v1/login", Route::open,
            [this](const HttpRequest& request) { return m_authenticator.log_in(request); });
        add("POST", "/api/v1/logout", Route::open,
            [this](const HttpRequest& request) { return m_authenticator.log_out(request); });
        if (m_settings.serve.is_personal()) {
            add("GET", "/api/v1/hosts/queue/whole-log", Route::needs_admission,
                [this](const HttpRequest& request) { return m_host_api.whole_log(request); });
            add("GET", k_host_api, Route::needs_admission, [this](const HttpRequest& request) {
                return HttpResponse::json(m_host_api.get(request.path.substr(k_host_api.size()), request));
            });
            add("POST", k_host_api, Route::needs_admission, [this](const HttpRequest& request) {
                return HttpResponse::json(
                    m_host_api.post(request.path.substr(k_host_api.size()), request.json().get()));
            });
        }
        return routes;
    }

    HttpResponse route(const HttpRequest& request) {
        const std::string method = request.method == "HEAD" ? "GET" : request.method;
        const auto found = std::ranges::find_if(m_routes, [&](const Route& known) {
            return known.method == method && (known.path.ends_with('/') ? request.path.starts_with(known.path)
                                                                        : request.path == known.path);
        });
        if (found != m_routes.end()) {
            return found->respond(request, found->entry == Route::open ? Viewer{} : admitted(request));
        }
        if (method != "GET") {
            throw HttpError(405, "only_login_takes_post"_msg);
        }
        if (request.path.starts_with(k_api)) {
            admitted(request);
            throw HttpError(404, "no_such_route_see_list"_msg);
        }
        if (m_settings.serve.is_personal() && request.path == "/" && !request.query.empty() &&
            request.query.front().first == "token") {
            return m_authenticator.follow_link(request.query.front().second, request);
        }
        if (auto page = m_pages.find(request)) {
            return std::move(*page);
        }
        throw HttpError(404, "no_such_page"_msg);
    }

    Json routes_json() const {
        Json list = Json::array();
        for (const Route& known : m_routes) {
            list.add(Json::object()
                         .set("method", known.method)
                         .set("path", known.path)
                         .set("formats", known.formats));
        }
        return std::move(Json::object().set("routes", list));
    }

    Json session_of(const HttpRequest& request) const {
        const Viewer viewer = m_authenticator.identify(request);
        const SidecarSettings& serve = m_settings.serve;
        const bool is_admitted = m_authenticator.admits(viewer);
        std::vector<std::string> peers;
        for (const RemoteCluster& remote : m_settings.remotes) {
            if (is_admitted && !remote.url.empty()) {
                peers.push_back(remote.name);
            }
        }
        Json session = Json::object();
        session.set("user", text_or_null(viewer.user))
            .set("admin", viewer.is_admin)
            .set("admitted", is_admitted)
            .set("login", k_login_methods.at(static_cast<size_t>(m_authenticator.login_of(request))))
            .set("exposed", m_authenticator.transport().is_exposed(request))
            .set("logout_url", text_or_null(serve.proxy_logout_url))
            .set("private", AccessPolicy(m_settings, viewer, m_privacy.latest()).history_is_private())
            .set("peers", peers)
            .set("banner", text_or_null(serve.banner))
            .set("poll_seconds", serve.poll_every)
            .set("idle_below", m_settings.idle_below_percent)
            .set("timezone", m_settings.zone.name())
            .set("version", GPU_REPORT_VERSION);
        return session;
    }

    // Always 200: restarting the sidecar would not bring Slurm back, and would lose the last data.
    Json health() const {
        const auto local = m_poller.local_cluster();
        const auto status = m_sync_service.status();
        const bool slurm_is_up = local && !local->is_stale;
        const bool is_well =
            (slurm_is_up || !m_poller.has_slurm()) && !status->sync_is_failing && !m_recorder.is_failing();
        Json report = Json::object();
        report.set("status", is_well ? "ok" : "degraded")
            .set("slurm", slurm_is_up)
            .set("sync", !status->sync_is_failing)
            .set("recording", !m_recorder.is_failing());
        return report;
    }

    const Settings& m_settings;
    const std::string m_framing = framing_policy(m_settings.serve.frame_origins);
    Authenticator m_authenticator;
    const Pages m_pages;
    PrivacyWatcher m_privacy;
    SyncService m_sync_service;
    UtilisationRecorder m_recorder;
    Poller m_poller;
    RequestCounts m_requests;
    Api m_api;
    HostApi m_host_api;
    std::mutex m_hosts_mutex;
    std::vector<SshHost> m_hosts;
    ProblemLog m_list_problems{"list_of_servers"_msg};
    const std::vector<Route> m_routes;
};

}  // namespace

void check_sidecar(const Settings& settings, const Listener& listener) {
    load_hosts(settings);
    const Authenticator would_throw(settings, listener);
}

void run_sidecar(Settings settings, SidecarStart start) {
    settings.hosts = load_hosts(settings);
    prepare_to_serve();
    start_launcher();
    const std::string url = start.listener.url;
    const StopSignals stop;
    Sidecar sidecar(settings, start.listener);
    // From here on threads use it, so the process ends without unwinding.
    try {
        sidecar.authenticator().resume_sessions(std::exchange(start.sessions, {}));
        std::deque<HttpServer> servers;
        servers.emplace_back(std::move(start.listener), std::bind_front(&Sidecar::respond, &sidecar));
        if (start.socket) {
            servers.emplace_back(std::move(*start.socket), std::bind_front(&Sidecar::respond, &sidecar));
        }
        sidecar.sync_service().start_syncing();
        const std::string link =
            settings.serve.is_personal() ? url + "?token=" + sidecar.authenticator().link_token() : url;
        log_note("serving_at"_msg(link));
        if (settings.serve.opens_browser) {
            open_in_browser(link);
        }
        while (!stop.come_within(std::chrono::seconds(1))) {
            std::ranges::for_each(servers, &HttpServer::cut_off_slow_connections);
            sidecar.follow_host_list();
            if (start.wants_reload && start.wants_reload()) {
                finish_requests(servers);
                sidecar.recorder().finish();
                start.hand_over(sidecar.authenticator().saved_sessions());
            }
        }
        sidecar.recorder().finish();
        exit_now(0);
    } catch (const std::exception& error) {
        log_error(message_of(error));
        exit_now(static_cast<int>(ExitCode::source_failed));
    }
}

}  // namespace gpu_report
