#pragma once

#include <map>
#include <string>
#include <vector>

#include "reporter/model/cluster.h"
#include "reporter/model/poll_result.h"
#include "reporter/util/error.h"
#include "spank/record/record.h"

namespace gpu_report {

// What the ledger adds to the live view.
struct OpenRuns {
    // The exact GPUs that a run with no end has on a node.
    struct Place {
        JobId job = 0;
        std::string cluster;
        std::string user;
        std::string node;
        Time start = 0;
        std::vector<int> indices;

        // The job that is on this run now. Null if the run is an earlier one, or another cluster's.
        const Job* job_in(const Cluster& live) const;
    };

    std::vector<Place> places;
    // Each node's GPUs with their UUIDs, by cluster and node.
    std::map<std::pair<std::string, std::string>, std::vector<HeldGpu>> devices;
    std::map<std::string, QueueHistory> histories;  // by cluster
    // By cluster, node and type.
    using MemoryByType = std::map<std::tuple<std::string, std::string, std::string>, double>;
    MemoryByType memory_mib;
    Warnings warnings;
};

// A ledger that cannot be read is only a warning: no answer depends on it.
OpenRuns read_open_runs(const std::string& state_dir, const LiveNeeds& needs, bool with_devices);

}  // namespace gpu_report
