#include "reporter/web/pages.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "reporter/ledger/index/checksum.h"
#include "reporter/messages/catalogue.h"
#include "reporter/render/sheet.h"
#include "spank/base/embedded.h"

namespace gpu_report {

std::vector<EmbeddedFile> page_files();

namespace {

constexpr std::array k_views = {"/",         "/free",     "/pending", "/allocation", "/usage",
                                "/demand",   "/timeline", "/waste",   "/job",        "/faults",
                                "/failures", "/mine",     "/group",   "/cluster"};
constexpr std::array k_personal_views = {"/servers", "/environments", "/queue"};

// Nothing may come from elsewhere, and no text in a page can run as a script.
constexpr const char* k_policy =
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'";

const char* type_of(std::string_view name) {
    return name.ends_with(".html")  ? "text/html; charset=utf-8"
           : name.ends_with(".css") ? "text/css; charset=utf-8"
           : name.ends_with(".svg") ? "image/svg+xml"
                                    : "text/javascript; charset=utf-8";
}

}  // namespace

Json labels_json() {
    const std::string& language = current_wording().language;
    Json labels = Json::object();
    for (const auto& [english, words] : catalogue_of(language)->entries("label")) {
        labels.set_copied(english, words);
    }
    Json choices = Json::array();
    for (const std::string& code : languages()) {
        // Not as a message, whose English would stand in for a name that the catalogue lacks.
        const std::string_view name = catalogue_of(code)->find("language_name"_msg.name).value_or(code);
        choices.add(Json::object().set("code", code).set("name", name));
    }
    Json reply = Json::object();
    reply.set("language", language).set("labels", labels).set("languages", choices);
    return reply;
}

std::string framing_policy(const std::vector<std::string>& origins) {
    std::string policy = origins.empty() ? "; frame-ancestors 'none'" : "; frame-ancestors";
    for (const std::string& origin : origins) {
        policy += origin == "self" ? " 'self'" : " " + origin;
    }
    return policy;
}

HttpResponse document_of(std::string html) {
    HttpResponse response = HttpResponse::of(type_of(".html"), std::move(html));
    response.headers.emplace_back("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'");
    return response;
}

HttpResponse refusal_of(const HttpRequest& request, int status, const Message& message) {
    if (std::ranges::none_of(request.headers, [](const auto& header) {
            return header.first == "accept" && header.second.find("text/html") != std::string::npos;
        })) {
        return HttpResponse::error(status, message);
    }
    std::string home = "./";
    for (auto depth = std::ranges::count(request.path, '/'); depth > 1; --depth) {
        home += "../";
    }
    HttpResponse response = document_of(fmt::format(
        R"(<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">)"
        R"(<title>gpu-report</title><body style="font-family:sans-serif;margin:2em"><p role="alert">{}</p><a href="{}">{}</a>)",
        html_text(sentence(message).text()), home, html_text(Message("back_to_dashboard"_msg).text())));
    response.status = status;
    return response;
}

Pages::Pages(bool is_personal) : m_is_personal(is_personal) {
    for (const auto& [name, bytes] : page_files()) {
        File file{HttpResponse::of(type_of(name), std::string(bytes)),
                  fmt::format("W/\"{:x}\"", checksum_of(bytes.data(), bytes.size()))};
        file.response.headers = {{"ETag", file.tag},
                                 {"Cache-Control", "no-cache"},
                                 {"Content-Security-Policy", k_policy},
                                 {"Referrer-Policy", "same-origin"}};
        file.response.compress();
        m_files.emplace("/static/" + std::string(name), std::move(file));
    }
}

std::optional<HttpResponse> Pages::find(const HttpRequest& request) const {
    const bool is_view = std::ranges::count(k_views, request.path) > 0 ||
                         (m_is_personal && std::ranges::count(k_personal_views, request.path) > 0);
    const auto file = m_files.find(is_view ? "/static/index.html" : request.path);
    if (file == m_files.end()) {
        return std::nullopt;
    }
    HttpResponse response = file->second.response;
    response.status = request.header("if-none-match") == file->second.tag ? 304 : 200;
    return response;
}

}  // namespace gpu_report
