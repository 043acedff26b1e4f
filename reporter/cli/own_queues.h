// The step before a question of history, for a user who has queues on plain hosts.
#pragma once

#include "reporter/config/settings.h"

namespace gpu_report {

struct CollectedQueues {
    Settings settings;  // with which to ask: they name the user's own ledger if the question needs no other
    Warnings warnings;  // of hosts whose jobs are missing
};

// Logs in to the hosts among these clusters, and writes their queues' jobs to the ledger.
CollectedQueues collect_queue_jobs(const std::vector<std::string>& clusters, Settings settings);

}  // namespace gpu_report
