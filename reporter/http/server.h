#pragma once

#include <functional>
#include <memory>

#include "reporter/http/message.h"
#include "reporter/util/address.h"

namespace gpu_report {

// HTTP, by libmicrohttpd. Each connection has a thread, so a handler may block. docs/sidecar.md states the
// limits.
class HttpServer {
public:
    // Runs in the wording that the request asks for. May throw HttpError. Any other exception is a 500.
    using Handler = std::function<HttpResponse(const HttpRequest&)>;

    // Throws SourceError.
    HttpServer(Listener listener, Handler handler);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

    // The library's own time-out starts anew with each byte. Call this every second.
    void cut_off_slow_connections();

    // Leaves new connections waiting in the socket, which stays open.
    void stop_accepting();
    bool is_answering() const;

private:
    class Engine;
    std::unique_ptr<Engine> m_engine;
};

}  // namespace gpu_report
