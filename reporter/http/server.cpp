#include "reporter/http/server.h"

#include <microhttpd.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "reporter/util/error.h"
#include "reporter/util/log.h"
#include "reporter/util/shared_library.h"
#include "reporter/util/subprocess.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t k_max_head_bytes = 32 << 10;
constexpr size_t k_max_body_bytes = 64 << 10;
constexpr size_t k_max_connections = 4096;
constexpr size_t k_stack_bytes = 2 << 20;
constexpr auto k_time_to_ask = 15s;
constexpr auto k_time_to_reply = 120s;

// One request, and the reply's body for as long as that is being sent.
struct Exchange {
    HttpRequest request;
    std::shared_ptr<const std::string> reply_body;
};

MHD_Result add_pair(void* target, MHD_ValueKind kind, const char* key, size_t key_size, const char* value,
                    size_t value_size) {
    const std::string_view name(key, key_size);
    static_cast<HttpRequest::Pairs*>(target)->emplace_back(
        kind == MHD_HEADER_KIND ? to_lower(name) : std::string(name),
        value != nullptr ? std::string(value, value_size) : "");
    return MHD_YES;
}

bool accepts_gzip(const HttpRequest& request) {
    return std::ranges::any_of(request.headers, [](const auto& header) {
        return header.first == "accept-encoding" && header.second.find("gzip") != std::string::npos;
    });
}

}  // namespace

struct Microhttpd {
    BundledLibrary library{"libmicrohttpd.so.12", "microhttpd_missing"_msg};
    BUNDLED_FUNCTION(MHD_start_daemon);
    BUNDLED_FUNCTION(MHD_stop_daemon);
    BUNDLED_FUNCTION(MHD_quiesce_daemon);
    BUNDLED_FUNCTION(MHD_get_connection_info);
    BUNDLED_FUNCTION(MHD_get_connection_values_n);
    BUNDLED_FUNCTION(MHD_create_response_from_buffer);
    BUNDLED_FUNCTION(MHD_add_response_header);
    BUNDLED_FUNCTION(MHD_queue_response);
    BUNDLED_FUNCTION(MHD_destroy_response);
};

class HttpServer::Engine {
public:
    Engine(Listener listener, Handler handler) : m_handler(std::move(handler)) {
        if (!start_listening(listener)) {
            throw_errno("listen on", listener.url);
        }
        const auto connections =
            static_cast<unsigned>(std::min(k_max_connections, raise_open_file_limit() / 2));
        m_daemon = m_library.MHD_start_daemon(
            MHD_USE_THREAD_PER_CONNECTION | MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
            &on_request, this, MHD_OPTION_LISTEN_SOCKET, listener.socket.release(),
            MHD_OPTION_CONNECTION_LIMIT, connections, MHD_OPTION_CONNECTION_MEMORY_LIMIT, k_max_head_bytes,
            MHD_OPTION_THREAD_STACK_SIZE, k_stack_bytes, MHD_OPTION_NOTIFY_CONNECTION, &on_connection, this,
            MHD_OPTION_NOTIFY_COMPLETED, &on_completed, this, MHD_OPTION_END);
        if (m_daemon == nullptr) {
            throw SourceError("microhttpd_did_not_start"_msg);
        }
    }
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    ~Engine() { m_library.MHD_stop_daemon(m_daemon); }

    void cut_off_slow_connections() {
        const std::lock_guard lock(m_mutex);
        for (const auto& [connection, watch] : m_watches) {
            if (Clock::now() > watch.deadline) {
                cut_off(watch.socket);
            }
        }
    }

    void stop_accepting() const { m_library.MHD_quiesce_daemon(m_daemon); }

    bool is_answering() {
        const std::lock_guard lock(m_mutex);
        return std::ranges::any_of(m_watches, [](const auto& entry) { return entry.second.is_owed_reply; });
    }

private:
    struct Watch {
        SocketHandle socket{};
        Clock::time_point deadline;
        bool is_owed_reply = true;  // also before its first request, since a client would not send that again
    };

    void allow(MHD_Connection* connection, Clock::duration time, bool is_owed_reply) {
        const std::lock_guard lock(m_mutex);
        if (const auto watch = m_watches.find(connection); watch != m_watches.end()) {
            watch->second.deadline = Clock::now() + time;
            watch->second.is_owed_reply = is_owed_reply;
        }
    }

    static void on_connection(void* self, MHD_Connection* connection, void** /*context*/,
                              MHD_ConnectionNotificationCode code) {
        auto& engine = *static_cast<Engine*>(self);
        const std::lock_guard lock(engine.m_mutex);
        if (code == MHD_CONNECTION_NOTIFY_STARTED) {
            const SocketHandle socket =
                engine.m_library.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                    ->connect_fd;
            engine.m_watches[connection] = {socket, Clock::now() + k_time_to_ask};
        } else {
            engine.m_watches.erase(connection);
        }
    }

    static void on_completed(void* self, MHD_Connection* connection, void** context,
                             MHD_RequestTerminationCode /*code*/) {
        delete static_cast<Exchange*>(std::exchange(*context, nullptr));
        static_cast<Engine*>(self)->allow(connection, k_time_to_ask, false);
    }

    // Called once when the head has come, once for each piece of the body, and once at the end.
    static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                                 const char* /*version*/, const char* piece, size_t* piece_size,
                                 void** context) try {
        auto& engine = *static_cast<Engine*>(self);
        if (*context == nullptr) {
            auto* exchange = new Exchange{{method, path, {}, {}, {}, {}}, nullptr};
            *context = exchange;
            return engine.begin(connection, *exchange);
        }
        auto& exchange = *static_cast<Exchange*>(*context);
        if (*piece_size > 0) {
            exchange.request.body.append(piece, std::exchange(*piece_size, 0));
            return exchange.request.body.size() > k_max_body_bytes ? MHD_NO : MHD_YES;
        }
        engine.allow(connection, k_time_to_reply, true);
        return engine.send(connection, exchange, respond(exchange.request, engine.m_handler));
    } catch (const std::exception&) {
        return MHD_NO;
    }

    MHD_Result begin(MHD_Connection* connection, Exchange& exchange) const {
        HttpRequest& request = exchange.request;
        m_library.MHD_get_connection_values_n(connection, MHD_HEADER_KIND, add_pair, &request.headers);
        m_library.MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_pair, &request.query);
        request.peer_uid = uid_of_peer(
            m_library.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
        request.peer =
            request.peer_uid
                ? "127.0.0.1"
                : address_text(
                      m_library.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                          ->client_addr);
        if (parse_number<uint64_t>(request.header("content-length")) > k_max_body_bytes) {
            const auto refuse = [](const HttpRequest&) {
                return HttpResponse::error(413, "body_past_limit"_msg);
            };
            return send(connection, exchange, respond(request, refuse));
        }
        return MHD_YES;
    }

    static HttpResponse respond(HttpRequest& request, const Handler& handler) {
        std::optional<WordingScope> wording;
        try {
            wording.emplace(request.take_wording());
            return handler(request);
        } catch (const HttpError& error) {
            return HttpResponse::error(error.status, error.message());
        } catch (const std::exception& error) {
            log_error(about(request.path, message_of(error)));
            return HttpResponse::error(500, "sidecar_failed_log_says_why"_msg);
        }
    }

    MHD_Result send(MHD_Connection* connection, Exchange& exchange, HttpResponse response) const {
        const bool may_compress = accepts_gzip(exchange.request);
        if (may_compress) {
            response.compress();
        }
        const bool is_compressed = may_compress && response.gzipped_body;
        exchange.reply_body = is_compressed ? response.gzipped_body : response.body;
        const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> reply(
            m_library.MHD_create_response_from_buffer(exchange.reply_body->size(),
                                                      const_cast<char*>(exchange.reply_body->data()),
                                                      MHD_RESPMEM_PERSISTENT),
            m_library.MHD_destroy_response);
        const auto add = [&](const char* name, const char* value) {
            m_library.MHD_add_response_header(reply.get(), name, value);
        };
        add("Content-Type", response.content_type.c_str());
        add("X-Content-Type-Options", "nosniff");
        add("Vary", "Accept-Encoding");
        if (is_compressed) {
            add("Content-Encoding", "gzip");
        }
        if (std::ranges::count(response.headers, "Cache-Control", &HttpRequest::Pairs::value_type::first) ==
            0) {
            add("Cache-Control", "no-store");
        }
        for (const auto& [name, value] : response.headers) {
            add(name.c_str(), value.c_str());
        }
        return m_library.MHD_queue_response(connection, static_cast<unsigned>(response.status), reply.get());
    }

    const Microhttpd m_library;
    Handler m_handler;
    std::mutex m_mutex;
    std::unordered_map<MHD_Connection*, Watch> m_watches;
    MHD_Daemon* m_daemon = nullptr;
};

HttpServer::HttpServer(Listener listener, Handler handler)
    : m_engine(std::make_unique<Engine>(std::move(listener), std::move(handler))) {}

HttpServer::~HttpServer() = default;

void HttpServer::cut_off_slow_connections() {
    m_engine->cut_off_slow_connections();
}

void HttpServer::stop_accepting() {
    m_engine->stop_accepting();
}

bool HttpServer::is_answering() const {
    return m_engine->is_answering();
}

}  // namespace gpu_report
