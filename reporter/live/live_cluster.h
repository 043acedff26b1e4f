#pragma once

#include <optional>
#include <string>

#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"
#include "reporter/slurm/squeue.h"
#include "reporter/util/circuit_breaker.h"
#include "reporter/util/error.h"

namespace gpu_report {

struct LiveOptions : LiveNeeds {
    bool with_uuids = false;
    std::optional<std::string> state_dir;
    CircuitBreakers state_dir_breakers;
};

// With the GPUs that the plugin has recorded. Adds nothing if the ledger cannot be read in time.
void add_recent_history(const std::string& state_dir, const CircuitBreakers& breakers, Cluster& cluster);

// Slurm alone decides what is allocated. The ledger adds who holds which index, and where it cannot, a
// slower call to Slurm does. Throws SourceError if Slurm cannot be read.
Cluster read_live_cluster(SlurmClient& client, const LiveOptions& options, Warnings& warnings);

}  // namespace gpu_report
