#include "reporter/live/sidecar_client.h"

#include <cjson/cJSON.h>
#include <fmt/core.h>

#include "reporter/live/cluster_json.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/util/http_client.h"
#include "reporter/util/munge.h"
#include "reporter/util/sack.h"
#include "reporter/util/secrets.h"

namespace gpu_report {
namespace {

constexpr size_t k_max_reply_bytes = 256 << 20;

// Sends both kinds where both can be made: a host may run a munged whose key the sidecar's host lacks. If
// neither can be made, returns what to add to a refusal.
Message add_credentials(const AuthSockets& sockets, const std::string& path,
                        std::vector<std::string>& headers) {
    const size_t before = headers.size();
    std::vector<Message> problems;
    const auto add = [&](const std::string& start, const auto& make, const auto& socket) {
        try {
            headers.push_back(start + make(socket, credential_purpose(path)));
        } catch (const SourceError& error) {
            problems.push_back(message_of(error));
        }
    };
    if (!sockets.sack.empty()) {
        add(std::string(k_slurm_credential_header) + ": ", make_slurm_credential, sockets.sack);
    }
    add("Authorization: MUNGE ", make_credential, sockets.munge);
    return headers.size() > before ? Message() : "cannot_prove_who_you_are"_msg(joined(problems, "; "));
}

// So that the sidecar words its answer for our reader.
Options with_wording(Options parameters) {
    const Wording& wording = current_wording();
    parameters.remove("lang");
    parameters.remove("reader");
    parameters.add("lang", wording.language + ",en");
    if (wording.is_for_page) {
        parameters.add("reader", "page");
    }
    return parameters;
}

}  // namespace

std::string credential_purpose(std::string_view route) {
    return "gpu-report " + std::string(route);
}

SidecarClient::SidecarClient(std::string url, std::chrono::seconds limit)
    : m_url(std::move(url)), m_limit(limit) {
    m_url.erase(m_url.find_last_not_of('/') + 1);
}

SidecarClient SidecarClient::of_this_site(std::string url, AuthSockets sockets, std::chrono::seconds limit) {
    SidecarClient client(std::move(url), limit);
    client.m_auth_sockets = std::move(sockets);
    return client;
}

SidecarClient SidecarClient::of_peer(const RemoteCluster& peer, std::chrono::seconds limit) {
    SidecarClient client(peer.url, limit);
    client.m_auth_sockets = peer.auth_sockets;
    try {
        const std::string text = peer.token_file.empty() ? peer.token : read_secret_file(peer.token_file);
        if (const auto words = split_words(text); !words.empty()) {
            client.m_headers.push_back("Authorization: Bearer " + std::string(words.front()));
        }
    } catch (const InputError& error) {
        // It makes one cluster unreachable, and not the whole question wrong.
        throw SourceError(message_of(error));
    }
    return client;
}

void SidecarClient::act_for(const std::string& user) {
    m_headers.push_back(fmt::format("{}: {}", k_on_behalf_header, user.empty() ? k_nobody : printable(user)));
}

JsonTree SidecarClient::get(const std::string& route, const Options& parameters) const {
    return request(route, with_wording(parameters));
}

JsonTree SidecarClient::request(const std::string& route, const Options& parameters) const {
    // A sidecar that shares our credentials is near, so it needs neither a proxy nor compression.
    const bool is_far = !m_auth_sockets;
    HttpOptions options{m_limit, k_max_reply_bytes, is_far, is_far, m_headers};
    const Message no_credential =
        m_auth_sockets ? add_credentials(*m_auth_sockets, "/api/v1/" + route, options.headers) : Message();
    std::vector<std::string> pairs;
    for (const auto& [name, value] : parameters.entries()) {
        pairs.push_back(name + "=" + url_encode(value));
    }
    std::string body;
    const std::string url = m_url + "/api/v1/" + route + "?" + join(pairs, "&");
    const HttpReply reply = fetch(url, options, body);
    JsonTree answer = reply.problem.empty() ? parse_json(body) : nullptr;
    if (reply.status == 200 && answer) {
        return answer;
    }
    const Message error = coded_message(answer.get(), "error");
    if (reply.status == 400 && !error.empty()) {
        throw InputError(error);
    }
    const Message refusal = joined({error, no_credential}, " ");
    if (reply.status == 403 && !error.empty()) {
        throw AccessError(refusal);
    }
    throw SourceError("sidecar_at"_msg(m_url, !reply.problem.empty() ? reply.problem
                                              : !error.empty()
                                                  ? refusal
                                                  : "http_status_and_not_its_reply"_msg(reply.status)));
}

std::string SidecarClient::relay(const std::string& target, bool is_for_browser) const {
    HttpOptions options{
        m_limit, k_max_reply_bytes, false, false, {is_for_browser ? "Accept: text/html" : "Accept: */*"}};
    if (m_auth_sockets && target.starts_with("/api/")) {
        add_credentials(*m_auth_sockets, url_decode(target.substr(0, target.find('?'))), options.headers);
    }
    std::string body;
    const HttpReply reply = fetch(m_url + target, options, body);
    return reply.problem.empty() ? reply.head + body
                                 : throw SourceError("sidecar_at"_msg(m_url, reply.problem));
}

Cluster SidecarClient::read_cluster(Warnings& warnings, Warnings& telemetry_warnings) const {
    const JsonTree answer = request("snapshot", {});
    if (cJSON_GetNumberValue(cJSON_GetObjectItem(answer.get(), "protocol")) != k_snapshot_protocol) {
        throw SourceError("sidecar_of_another_version"_msg);
    }
    Cluster cluster = cluster_from_json(cJSON_GetObjectItem(answer.get(), "cluster"));
    warnings = stored_messages(answer.get(), "warnings");
    telemetry_warnings = stored_messages(answer.get(), "telemetry_warnings");
    if (cluster.caller.user.empty()) {
        cluster.caller = {current_user(), groups_of(current_user())};
    }
    return cluster;
}

}  // namespace gpu_report
