#pragma once

#include <functional>

#include "reporter/model/places.h"
#include "reporter/sources/live/live_cluster.h"

namespace gpu_report {

struct SurveyRequest {
    std::vector<std::string> clusters;  // empty for the local one; "all" for every one known
    std::vector<RemoteCluster> remotes;
    std::chrono::seconds slurm_timeout{0};
    LiveOptions live;
    std::optional<TelemetryPlace> telemetry;
    std::function<bool(const Node&)> wants_telemetry;
    std::string snapshot_to;
    std::string replay_from;
};

struct Survey {
    struct Unreachable {
        std::string name;
        std::string problem;
    };

    std::vector<Cluster> clusters;
    std::vector<Unreachable> unreachable;
};

// Asks all the clusters at once. Throws SourceError only if none answers, and InputError for an unknown name.
Survey take_survey(const SurveyRequest& request, Warnings& warnings);

}  // namespace gpu_report
