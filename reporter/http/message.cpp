#include "reporter/http/message.h"

#include <cjson/cJSON.h>
#include <zlib.h>

#include <algorithm>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_least_to_compress = 1024;

std::string gzip(const std::string& text) {
    constexpr int k_level = 1;
    constexpr int k_window_with_gzip_header = 15 + 16;
    constexpr int k_memory_level = 8;
    z_stream stream{};
    if (deflateInit2(&stream, k_level, Z_DEFLATED, k_window_with_gzip_header, k_memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        throw std::bad_alloc();
    }
    std::string packed(deflateBound(&stream, static_cast<uInt>(text.size())), '\0');
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
    stream.avail_in = static_cast<uInt>(text.size());
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return packed.substr(0, stream.total_out);
}

}  // namespace

std::string HttpRequest::header(std::string_view name) const {
    const auto has_name = [&](const auto& entry) { return entry.first == name; };
    if (std::ranges::count_if(headers, has_name) > 1) {
        throw HttpError(400, "the header " + std::string(name) + " is given twice");
    }
    const auto found = std::ranges::find_if(headers, has_name);
    return found == headers.end() ? "" : found->second;
}

std::string HttpRequest::cookie(std::string_view name) const {
    for (const auto& [key, value] : headers) {
        for (const auto part : split(key == "cookie" ? std::string_view(value) : "", ";")) {
            if (const auto pair = split(trim(part), "="); pair.size() == 2 && pair[0] == name) {
                return std::string(pair[1]);
            }
        }
    }
    return {};
}

JsonTree HttpRequest::json() const {
    if (!to_lower(header("content-type")).starts_with("application/json")) {
        throw HttpError(415, "send the body as Content-Type: application/json");
    }
    JsonTree tree = parse_json(body);
    if (cJSON_IsObject(tree.get()) == 0) {
        throw HttpError(400, "the body must be one JSON object");
    }
    return tree;
}

HttpResponse HttpResponse::of(std::string content_type, std::string body) {
    return {200, std::move(content_type), std::make_shared<const std::string>(std::move(body))};
}

HttpResponse HttpResponse::json(const Json& value, int status) {
    HttpResponse response = of(k_json_type, value.print() + "\n");
    response.status = status;
    return response;
}

HttpResponse HttpResponse::error(int status, const std::string& message) {
    return json(Json::object().set("error", message), status);
}

void HttpResponse::compress() {
    if (!gzipped_body && body->size() >= k_least_to_compress) {
        gzipped_body = std::make_shared<const std::string>(gzip(*body));
    }
}

}  // namespace gpu_report
