// Where clusters and their telemetry are to be found.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace gpu_report {

struct TelemetryPlace {
    // Of a node's exporter. {address}, {node} and {port} are filled in.
    std::string url = "http://{address}:{port}/metrics";
    int port = 9400;
    std::string prometheus;  // if set, asked in place of the exporters
    std::chrono::milliseconds timeout{2000};
};

// A cluster that is reached over ssh.
struct RemoteCluster {
    std::string name;
    std::string destination;
    std::vector<std::string> ssh_options;
    std::string setup;  // shell code that makes Slurm's commands work there
    std::string prometheus;
};

}  // namespace gpu_report
