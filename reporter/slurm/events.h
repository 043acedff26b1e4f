// What slurmdbd remembers of a cluster's nodes.
#pragma once

#include <map>

#include "reporter/model/down_time.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

// Of the whole cluster, or of a node while it was down or drained. One that goes on ends at k_max_time.
struct SlurmEvent {
    std::string nodes;  // a hostlist
    Window during;
    std::vector<GpuAmount> gpus;  // as far as AccountingStorageTRES lists them
};

struct SlurmEvents {
    std::vector<SlurmEvent> of_cluster;  // all that it has, in order of time
    std::vector<SlurmEvent> of_nodes;
    Window window;  // the part of what was asked for of which it still has all those

    DownTime down_time() const;
};

// Throws SourceError, as under PrivateData=events.
SlurmEvents read_events(SlurmClient& database, const std::string& cluster, Window window);

}  // namespace gpu_report
