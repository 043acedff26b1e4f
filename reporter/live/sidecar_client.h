#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/model/cluster.h"
#include "reporter/model/endpoints.h"
#include "reporter/util/options.h"
#include "spank/base/json.h"

namespace gpu_report {

// The header with which the holder of an all-seeing token asks on someone's behalf.
constexpr const char* k_on_behalf_header = "X-Gpu-Report-For";
constexpr const char* k_nobody = "-";

// A credential of auth/slurm has a header of its own, so that one of MUNGE can go with it.
constexpr const char* k_slurm_credential_header = "X-Gpu-Report-Slurm-Credential";

// What a credential for a request says.
std::string credential_purpose(std::string_view route);

class SidecarClient {
public:
    // Proves the caller's identity with MUNGE or auth/slurm, where they run.
    static SidecarClient of_this_site(std::string url, AuthSockets sockets, std::chrono::seconds limit);
    static SidecarClient of_peer(const RemoteCluster& peer, std::chrono::seconds limit);

    // Empty for someone who has not logged in.
    void act_for(const std::string& user);

    // A route below /api/v1/, in the current wording. Throws what the sidecar threw, or SourceError if it
    // cannot be reached.
    JsonTree get(const std::string& route, const Options& parameters) const;

    // The whole reply to a GET of a path with its query, whatever its status. Throws SourceError.
    std::string relay(const std::string& target, bool is_for_browser) const;

    // The peer's own cluster.
    Cluster read_cluster(Warnings& warnings, Warnings& telemetry_warnings) const;

private:
    SidecarClient(std::string url, std::chrono::seconds limit);
    JsonTree request(const std::string& route, const Options& parameters) const;

    std::string m_url;
    std::chrono::seconds m_limit;
    std::optional<AuthSockets> m_auth_sockets;
    std::vector<std::string> m_headers;
};

}  // namespace gpu_report
