// How a request has travelled, which decides whether it may carry a password.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/config/sidecar_settings.h"
#include "reporter/http/message.h"
#include "reporter/util/address.h"

namespace gpu_report {

constexpr size_t k_shortest_secret = 16;

class Transport {
public:
    // Throws InputError for a proxy's address, account or secret that cannot be read.
    explicit Transport(const SidecarSettings& serve);

    bool is_from_proxy(const HttpRequest& request) const;
    // Whether it is, and no other user of this machine can have sent it.
    bool may_name_user(const HttpRequest& request) const;
    std::string client_address(const HttpRequest& request) const;

    // Whether the client spoke TLS, to a proxy.
    bool began_with_tls(const HttpRequest& request) const;
    // Whether it is known to have come in the clear from another machine.
    bool is_exposed(const HttpRequest& request) const;
    // Whether it is known not to have. Only a POST always tells one of the two.
    bool is_protected(const HttpRequest& request) const;

private:
    std::vector<Network> m_proxies;
    std::vector<uint32_t> m_proxy_uids;
    std::string m_secret;
    bool m_url_has_tls;
};

// The host of HOST:PORT or [HOST]:PORT, in lower case.
std::string host_in(std::string_view authority);
bool names_loopback(const std::string& host);

}  // namespace gpu_report
