#include "reporter/web/login/transport.h"

#include <algorithm>

#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"
#include "reporter/util/error.h"
#include "reporter/util/http_client.h"
#include "reporter/util/secrets.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// What the proxies say of each hop before them, such as "https".
std::vector<std::string> forwarded_schemes(const HttpRequest& request) {
    std::vector<std::string> schemes;
    for (const auto& [name, value] : request.headers) {
        if (name != "x-forwarded-proto" && name != "forwarded") {
            continue;
        }
        std::string text = to_lower(value);
        std::erase(text, '"');
        std::ranges::replace(text, ';', ',');
        for (const std::string_view part : split_list(text)) {
            if (name != "forwarded" || part.starts_with("proto=")) {
                schemes.emplace_back(part.substr(part.find('=') + 1));
            }
        }
    }
    return schemes;
}

// From this machine, or through an ssh tunnel.
bool is_direct(const HttpRequest& request) {
    const std::string origin = request.header("origin");
    return is_loopback(request.peer) &&
           names_loopback(host_in(origin.empty() ? request.header("host") : authority_of(origin))) &&
           std::ranges::none_of(request.headers, [](const auto& header) {
               return header.first == "forwarded" || header.first.starts_with("x-forwarded-") ||
                      header.first == "x-real-ip";
           });
}

}  // namespace

std::string host_in(std::string_view authority) {
    return to_lower(authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                               : authority.substr(0, authority.find(':')));
}

bool names_loopback(const std::string& host) {
    return host == "localhost" || is_loopback(host);
}

Transport::Transport(const SidecarSettings& serve)
    : m_url_has_tls(to_lower(serve.url).starts_with("https://")) {
    for (const std::string& text : serve.proxy_addresses) {
        const auto network = Network::parse(text);
        if (!network) {
            throw InputError("cannot_read_proxy_address"_msg(quote(text)));
        }
        m_proxies.push_back(*network);
    }
    for (const std::string& user : serve.proxy_users) {
        const auto uid = AccountStatus::of(user).uid;
        m_proxy_uids.push_back(
            uid ? *uid : throw InputError(about("proxy_users", "no_user_on_this_machine"_msg(quote(user)))));
    }
    if (!serve.proxy_secret_file.empty() &&
        (m_secret = trim(read_secret_file(serve.proxy_secret_file))).size() < k_shortest_secret) {
        throw InputError("secret_too_short"_msg(serve.proxy_secret_file, k_shortest_secret));
    }
}

bool Transport::may_name_user(const HttpRequest& request) const {
    return is_from_proxy(request) &&
           (request.peer_uid ||
            (m_secret.empty() ? !is_own_address(request.peer)
                              : is_same_secret(request.header("x-proxy-secret"), m_secret)));
}

bool Transport::is_from_proxy(const HttpRequest& request) const {
    if (request.peer_uid) {
        return std::ranges::count(m_proxy_uids, *request.peer_uid) > 0;
    }
    return std::ranges::any_of(m_proxies,
                               [&](const Network& network) { return network.holds(request.peer); });
}

std::string Transport::client_address(const HttpRequest& request) const {
    const std::string chain = is_from_proxy(request) ? request.header("x-forwarded-for") : "";
    const std::string last(trim(split(chain, ",").back()));
    return Network::parse(last) ? last : request.peer;
}

// A browser knows best. For a program, the proxy tells, or else the address that the site has given out.
bool Transport::began_with_tls(const HttpRequest& request) const {
    if (const std::string origin = request.header("origin"); !origin.empty()) {
        return origin.starts_with("https://");
    }
    const std::vector<std::string> schemes = forwarded_schemes(request);
    return schemes.empty() ? m_url_has_tls : schemes.front() == "https";
}

bool Transport::is_exposed(const HttpRequest& request) const {
    return (!is_loopback(request.peer) && !is_from_proxy(request)) ||
           std::ranges::any_of(forwarded_schemes(request),
                               [](const std::string& scheme) { return scheme != "https"; });
}

bool Transport::is_protected(const HttpRequest& request) const {
    return !is_exposed(request) && (began_with_tls(request) || is_direct(request));
}

}  // namespace gpu_report
