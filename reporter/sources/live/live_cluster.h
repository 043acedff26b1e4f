#pragma once

#include <optional>
#include <string>

#include "reporter/model/cluster.h"
#include "reporter/sources/slurm/client.h"
#include "reporter/support/error.h"

namespace gpu_report {

struct LiveOptions {
    bool with_holders = true;
    std::optional<std::string> state_dir;
};

// Slurm alone decides what is allocated. The ledger adds who holds which index, and where it cannot, a
// slower call to Slurm does. Throws SourceError if Slurm cannot be read.
Cluster read_live_cluster(SlurmClient& client, const LiveOptions& options, Warnings& warnings);

}  // namespace gpu_report
