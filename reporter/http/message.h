#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reporter/util/error.h"
#include "spank/base/json.h"

namespace gpu_report {

struct HttpRequest {
    using Pairs = std::vector<std::pair<std::string, std::string>>;

    std::string method;
    std::string path;
    Pairs query;
    Pairs headers;  // names in lower case
    std::string body;
    std::string peer;                       // the address that the connection comes from
    std::optional<uint32_t> peer_uid = {};  // if that is a Unix socket, which counts as loopback

    // Empty if it is absent. Throws HttpError if it is repeated, because a proxy may have added only one of
    // them.
    std::string header(std::string_view name) const;
    std::string cookie(std::string_view name) const;
    // Empty if it is absent.
    std::string parameter(std::string_view name) const;

    // Takes `lang` and `reader` off the query. Throws HttpError for a value that is not known.
    Wording take_wording();

    // The body, which must be a JSON object and say so: a form on another site cannot send that.
    JsonTree json() const;
};

struct HttpResponse {
    int status = 200;
    std::string content_type;
    // Shared, so that a thousand replies hold one copy.
    std::shared_ptr<const std::string> body;
    std::shared_ptr<const std::string> gzipped_body = nullptr;
    HttpRequest::Pairs headers = {};

    static HttpResponse of(std::string content_type, std::string body);
    static HttpResponse json(const Json& value, int status = 200);
    static HttpResponse error(int status, const Message& message);

    // Anything but letters, digits and dots becomes a dash.
    void name_file(std::string name, bool is_download);

    // Adds gzipped_body, if that is worth it.
    void compress();
};

constexpr const char* k_json_type = "application/json; charset=utf-8";

class HttpError : public Error {
public:
    HttpError(int code, const Message& message) : Error(message), status(code) {}

    int status;
};

}  // namespace gpu_report
