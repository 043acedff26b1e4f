#include "reporter/web/host_api.h"

#include <fmt/format.h>

#include <thread>

#include <cjson/cJSON.h>
#include "reporter/hosts/host_change.h"
#include "reporter/hosts/host_key.h"
#include "reporter/hosts/host_list.h"
#include "reporter/hosts/queue.h"
#include "reporter/hosts/queue_ledger.h"
#include "reporter/reports/answer.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string text_of(const cJSON* form, const char* key) {
    return std::string(trim(text_in(form, key)));
}

template <typename Number>
Number number_of(std::string_view text, const char* name) {
    const auto number = parse_number<Number>(text);
    if (!number) {
        throw InputError("must_be_whole_number_not"_msg(name, quote(text)));
    }
    return *number;
}

// A key that the form lacks stays as it is. The page never has the password, so an empty one stays too.
void fill_in(const cJSON* form, SshHost& host) {
    const auto has = [&](const char* key) { return cJSON_HasObjectItem(form, key) != 0; };
    for (const auto& [key, member] : k_host_fields) {
        host.*member = has(key) ? text_of(form, key) : host.*member;
    }
    host.port = has("port") ? port_in(text_of(form, "port")) : host.port;
    if (!has("login")) {
        return;
    }
    const std::string login(text_in(form, "login"));
    for (const auto& [name, secret] :
         {std::pair("password", &host.password), std::pair("passphrase", &host.passphrase)}) {
        if (const std::string_view typed = text_in(form, name); login != name || !typed.empty()) {
            *secret = HostSecret::typed(login == name ? typed : "");
        } else if (!secret->is_set()) {
            throw InputError(login == "password" ? "type_password_or_log_in"_msg : "type_passphrase"_msg);
        }
    }
}

bool is_true_in(const cJSON* form, const char* key) {
    return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(form, key)) != 0;
}

HttpError no_such_route() {
    return {404, "no_such_route"_msg};
}

}  // namespace

SshHost HostApi::host_named(std::string_view alias) const {
    return find_host(load_hosts(m_settings), std::string(alias));
}

Json HostApi::get(std::string_view route, const HttpRequest& request) {
    if (route == "servers") {
        return hosts_json(load_hosts(m_settings));
    }
    if (route == "copies") {
        return copies_json();
    }
    if (route != "queue" && route != "queue/log") {
        throw no_such_route();
    }
    const SshHost host = host_named(request.parameter("server"));
    HostQueue queue(host, m_settings.host_rules);
    if (route == "queue/log") {
        const LogEnd log = queue.end_of_log(number_of<JobId>(request.parameter("job"), "job"));
        return std::move(Json::object().set("text", log.text).set("cut", log.is_cut));
    }
    const QueueStatus status = queue.status();
    Warnings warnings = warnings_of(status);
    record_queue(m_settings, host, status, warnings);
    return with_warnings(std::move(queue_json(status, m_settings.zone).set("directory", queue.directory())),
                         warnings);
}

HttpResponse HostApi::whole_log(const HttpRequest& request) const {
    constexpr size_t k_most_mib = 256;
    const SshHost host = host_named(request.parameter("server"));
    const auto job = number_of<JobId>(request.parameter("job"), "job");
    HostQueue queue(host, m_settings.host_rules);
    std::string bytes;
    for (size_t size = k_log_piece; size == k_log_piece;) {
        const std::string piece = queue.log(job, std::ssize(bytes)).bytes;
        size = piece.size();
        if ((bytes += piece).size() > k_most_mib << 20U) {
            throw InputError("log_too_long_to_download"_msg(k_most_mib, host.alias, std::to_string(job)));
        }
    }
    HttpResponse response = HttpResponse::of("text/plain; charset=utf-8", std::move(bytes));
    response.name_file(fmt::format("{}-job-{}.log", host.alias, job), true);
    return response;
}

Json HostApi::post(std::string_view route, const cJSON* form) {
    const auto parts = split(route, "/");
    if (parts.size() == 2 && parts[0] == "servers") {
        return change_list(parts[1], form);
    }
    if (parts.size() == 2 && parts[0] == "queue") {
        return change_queue(parts[1], form);
    }
    if (route == "copies/start") {
        start_copy({host_named(text_in(form, "source")), text_of(form, "env"),
                    host_named(text_in(form, "target")), text_of(form, "name"),
                    !text_in(form, "force").empty(), !text_in(form, "stream").empty()});
    } else if (route == "copies/without-editable") {
        CopyRequest request = copy_in(form).request;
        request.pack_options = {"--ignore-editable-packages"};
        start_copy(request);
    } else if (route == "copies/cancel") {
        copy_in(form).is_cancelled = true;
    } else {
        throw no_such_route();
    }
    return copies_json();
}

Json HostApi::change_list(std::string_view action, const cJSON* form) {
    const std::string& path = m_settings.hosts_file;
    if (action == "add") {
        SshHost host;
        fill_in(form, host);
        add_host(path, host);
        m_on_change();
        return Json::object();
    }
    const Connection connection(host_named(text_in(form, "server")), m_settings.host_rules);
    if (action == "key") {
        const HostKey key = fetch_host_key(connection, true);
        return std::move(
            Json::object().set("fingerprint", text_or_null(key.fingerprint)).set("changed", key.is_changed));
    }
    if (action == "trust") {
        trust_host_key(connection, text_of(form, "fingerprint"), is_true_in(form, "replace"));
    } else if (action == "edit") {
        change_host(m_settings, connection.host().alias, [&](SshHost& host) { fill_in(form, host); });
    } else if (action == "remove") {
        remove_host(path, connection.host().alias);
        connection.close();
        connection.forget_refusal();
    } else {
        throw no_such_route();
    }
    m_on_change();
    return Json::object();
}

Json HostApi::change_queue(std::string_view action, const cJSON* form) {
    const SshHost host = host_named(text_in(form, "server"));
    HostQueue queue(host, m_settings.host_rules);
    if (action == "add") {
        const HostJob request{std::string(text_in(form, "command")), text_of(form, "directory"),
                              number_of<int>(text_in(form, "gpus"), "gpus"), text_of(form, "conda_env"),
                              text_of(form, "name")};
        return std::move(Json::object().set("job", queue.add(request)));
    }
    if (action == "install") {
        install_queue(m_settings, host, text_of(form, "directory"));
        m_on_change();
    } else if (action == "start") {
        queue.start();
    } else if (action == "stop") {
        queue.stop();
    } else if (action == "cancel") {
        queue.cancel(number_of<JobId>(text_in(form, "job"), "job"), is_true_in(form, "only_if_waiting"));
    } else {
        throw no_such_route();
    }
    return Json::object();
}

HostApi::Copy& HostApi::copy_in(const cJSON* form) {
    const auto number = number_of<size_t>(text_in(form, "id"), "id");
    const std::lock_guard lock(m_mutex);
    return number < m_copies.size() ? m_copies[number] : throw InputError("no_such_copy"_msg);
}

void HostApi::start_copy(const CopyRequest& request) {
    check_copy(request);
    const std::lock_guard lock(m_mutex);
    Copy* copy = &m_copies.emplace_back();
    copy->request = request;
    std::thread([this, request, copy] {
        const auto keep = [&](auto Copy::*member, const auto& value) {
            const std::lock_guard own_lock(m_mutex);
            copy->*member = value;
        };
        try {
            keep(&Copy::result, copy_env(
                                    request, m_settings.host_rules,
                                    [&](const CopyProgress& progress) { keep(&Copy::progress, progress); },
                                    copy->is_cancelled));
        } catch (const std::exception& error) {
            keep(&Copy::error, message_of(error));
        }
    }).detach();
}

Json HostApi::copies_json() {
    const std::lock_guard lock(m_mutex);
    Json copies = Json::array();
    for (size_t id = 0; const Copy& copy : m_copies) {
        Json item = Json::object();
        item.set("id", id++)
            .set("title", fmt::format("{}:{} → {}", copy.request.source.alias, copy.request.env,
                                      copy.request.target.alias))
            .set("step", copy.progress.step)
            .set("done", copy.progress.done)
            .set("path", text_or_null(copy.result.path))
            .set("error", text_or_null(copy.error.text()))
            .set("error_code", text_or_null(copy.error.empty() ? "" : copy.error.code()));
        copies.add(with_warnings(std::move(item), copy.result.warnings));
    }
    return std::move(Json::object().set("copies", copies));
}

}  // namespace gpu_report
