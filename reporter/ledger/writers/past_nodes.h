// The GPUs that a cluster had before sync first listed its nodes.
#pragma once

#include "reporter/slurm/events.h"

namespace gpu_report {

// The node records that `site`, the ledger's records about nodes, lacks.
//
// slurmdbd keeps only the cluster's node names and its sums. A node is taken to have had what it had when it
// was last down, or else first listed, if the sums bear that out. The rest goes to the other nodes together.
std::vector<Record> past_node_records(const SlurmEvents& events, const std::vector<Record>& site,
                                      const std::string& cluster, Time now);

}  // namespace gpu_report
