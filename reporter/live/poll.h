#pragma once

#include <functional>
#include <memory>

#include "reporter/hosts/connection.h"
#include "reporter/live/card_memory.h"
#include "reporter/live/live_cluster.h"
#include "reporter/model/endpoints.h"

namespace gpu_report {

struct PollRequest {
    std::vector<std::string> clusters;  // empty for the local one and the servers; "all" for every one known
    std::vector<RemoteCluster> remotes;
    std::chrono::seconds slurm_timeout{0};
    LiveOptions live;
    std::optional<TelemetryPlace> telemetry;
    std::function<bool(const Node&)> wants_telemetry;
    std::string snapshot_to;
    std::string replay_from;
    std::vector<SshHost> hosts = {};
    HostRules host_rules = {};
    bool may_lack_slurm = false;                     // as it may whenever there is something else to show
    std::optional<RemoteCluster> site_sidecar = {};  // in place of Slurm's commands, where there are none
    std::shared_ptr<CardMemory> cards = std::make_shared<CardMemory>();
    bool snapshot_keeps_names = false;
};

// A cluster, and how to reach it.
struct PollTarget {
    std::string name;
    bool is_local = false;
    std::optional<RemoteCluster> remote = {};
    Message problem = {};  // known before asking
    std::optional<SshHost> host = {};
};

// Those that the request names. Throws InputError for an unknown name.
std::vector<PollTarget> chosen_targets(const PollRequest& request, Warnings& warnings);

InputError unknown_cluster(const std::string& name, const std::vector<std::string>& known);

PollResult poll_cluster(const PollTarget& target, const PollRequest& request,
                        SharedDeadline& shared_deadline);

// Every user's limits, or nothing for a cluster that brings its own or has none. Throws SourceError.
std::optional<Limits> poll_limits(const PollTarget& target, const PollRequest& request,
                                  const Cluster& cluster, Warnings& warnings);

// Asks all the chosen clusters at once.
PollResults poll_clusters(const PollRequest& request, Warnings& warnings);

}  // namespace gpu_report
