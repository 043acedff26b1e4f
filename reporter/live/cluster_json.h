// A cluster as one sidecar gives it to another. Unknown keys are ignored and missing ones keep their default,
// so that the two need not be of one release. Enumerations go by number, so their order is fixed.
#pragma once

#include "reporter/model/cluster.h"
#include "spank/base/json.h"

namespace gpu_report {

// Raise it when a key changes its meaning, or when a reader would be wrong without a new one.
constexpr int k_snapshot_protocol = 2;

Json cluster_to_json(const Cluster& cluster);

Json history_to_json(const QueueHistory& history);

// These throw SourceError.
QueueHistory history_from_json(const cJSON* object);
Cluster cluster_from_json(const cJSON* object);

}  // namespace gpu_report
