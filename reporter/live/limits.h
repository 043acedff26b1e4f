// The accounts, QOS and limits of a live cluster, from slurmdbd and the controller.
#pragma once

#include "reporter/model/poll_result.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

// What cannot be read is left out, with a warning.
void add_limits(SlurmClient& client, const LiveNeeds& needs, Cluster& cluster, Warnings& warnings);

// Adds what the controller has counted against the limits, where they need that.
void add_limit_use(SlurmClient& client, const Cluster& cluster, const LiveNeeds& needs, Limits& limits,
                   Warnings& warnings, bool is_for_viewers = false);

}  // namespace gpu_report
