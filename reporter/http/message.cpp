#include "reporter/http/message.h"

#include <cjson/cJSON.h>
#include <zlib.h>

#include <algorithm>

#include "reporter/messages/catalogue.h"
#include "reporter/util/display_text.h"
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

std::string as_tag(std::string_view language) {
    std::string tag = to_lower(language);
    std::ranges::replace(tag, '_', '-');
    return tag;
}

// The first of a list that is known. One with a region stands for the plain language, unless the site has a
// catalogue for that region.
std::string language_named(const std::string& name) {
    const std::vector<std::string> known = languages();
    for (const std::string_view choice : split(name, ",")) {
        for (std::string tag = as_tag(std::string(choice)); !tag.empty();
             tag.erase(tag.rfind('-') == std::string::npos ? 0 : tag.rfind('-'))) {
            if (const auto found = std::ranges::find(known, tag, as_tag); found != known.end()) {
                return *found;
            }
        }
    }
    throw HttpError(400, "no_such_language"_msg(quote(name), join(known, ", ")));
}

}  // namespace

std::string HttpRequest::header(std::string_view name) const {
    const auto has_name = [&](const auto& entry) { return entry.first == name; };
    if (std::ranges::count_if(headers, has_name) > 1) {
        throw HttpError(400, "header_given_twice"_msg(name));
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

std::string HttpRequest::parameter(std::string_view name) const {
    const auto found = std::ranges::find(query, name, &Pairs::value_type::first);
    return found == query.end() ? "" : found->second;
}

Wording HttpRequest::take_wording() {
    const std::string language = parameter("lang");
    const std::string reader = parameter("reader");
    std::erase_if(query, [](const auto& entry) { return entry.first == "lang" || entry.first == "reader"; });
    if (!reader.empty() && reader != "page") {
        throw HttpError(400, "reader_must_be_page"_msg(quote(reader)));
    }
    return {language.empty() ? default_wording().language : language_named(language), !reader.empty()};
}

JsonTree HttpRequest::json() const {
    if (!to_lower(header("content-type")).starts_with("application/json")) {
        throw HttpError(415, "send_body_as_json"_msg);
    }
    JsonTree tree = parse_json(body);
    if (cJSON_IsObject(tree.get()) == 0) {
        throw HttpError(400, "body_must_be_object"_msg);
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

HttpResponse HttpResponse::error(int status, const Message& message) {
    return json(error_json(message), status);
}

void HttpResponse::name_file(std::string name, bool is_download) {
    std::ranges::replace_if(
        name, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '.' && c != '_'; },
        '-');
    headers.emplace_back("Content-Disposition",
                         (is_download ? "attachment; filename=\"" : "inline; filename=\"") + name + '"');
}

void HttpResponse::compress() {
    if (!gzipped_body && body->size() >= k_least_to_compress) {
        gzipped_body = std::make_shared<const std::string>(gzip(*body));
    }
}

}  // namespace gpu_report
