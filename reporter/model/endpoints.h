// Where clusters and their telemetry are to be found.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

struct TelemetryPlace {
    // Of a node's exporter. {address}, {node} and {port} are filled in.
    std::string url = "http://{address}:{port}/metrics";
    int port = 9400;
    std::string prometheus;  // if set, asked in place of the exporters
    std::chrono::milliseconds timeout{2000};
    bool asks_exporters = true;
};

// Where a host's Slurm makes and checks credentials.
struct AuthSockets {
    std::string munge;              // empty for munged's usual one
    std::vector<std::string> sack;  // those of auth/slurm, to be tried in turn
};

// A cluster that is reached over ssh, or through its own sidecar if it has a `url`.
struct RemoteCluster {
    std::string name;
    std::string destination;
    std::vector<std::string> ssh_options = {};
    std::string setup = {};  // shell code that makes Slurm's commands work there
    std::string prometheus = {};

    std::string url = {};
    std::string token = {};
    std::string token_file = {};
    std::optional<AuthSockets> auth_sockets = {};  // of the site's own sidecar, which takes no token
};

struct HostSecret {
    std::string text;
    std::string credential = {};  // its name in the system's store, if it is there and not in the file

    bool was_just_typed = false;

    static HostSecret typed(std::string_view text) { return {std::string(text), {}, !text.empty()}; }
    bool is_set() const { return !text.empty() || !credential.empty(); }
    bool is_lost() const { return text.empty() && !credential.empty(); }
    bool operator==(const HostSecret&) const = default;
};

// A plain GPU server, as servers.json lists it.
struct SshHost {
    std::string alias;
    std::string hostname;
    std::string user;  // empty for what ssh's own config says
    std::optional<int> port;
    HostSecret password;    // not set for a key
    HostSecret passphrase;  // of the key
    std::string identity_file;
    std::string conda_root;
    std::string shared_dir;
    std::string queue_dir;

    const char* login_name() const { return password.is_set() ? "password" : "key"; }
    bool operator==(const SshHost&) const = default;
};

// The config's [servers] section.
struct HostRules {
    double busy_percent = 10;
    int64_t busy_memory_mib = 1024;
    std::chrono::seconds timeout{10};
    std::chrono::seconds patience{2};  // with one that is silent when all the others have answered
    std::chrono::seconds keep_open{600};
    std::vector<std::string> ssh_options;
};

}  // namespace gpu_report
