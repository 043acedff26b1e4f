// The queues' jobs, in the ledger. A server is a cluster of one node there.
#pragma once

#include <vector>

#include "reporter/config/settings.h"
#include "reporter/hosts/queue_text.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Adds what is new in a queue's status to queue_state_dir(). A failure is a warning. If the ledger has these
// jobs under an alias that has left the list, the server was renamed, and its history moves to the new name.
void record_queue(const Settings& settings, const SshHost& host, const QueueStatus& status,
                  Warnings& warnings);

// The same for all the servers that have a queue_dir, which are asked at once.
void record_queues(const Settings& settings, const std::vector<SshHost>& hosts, Warnings& warnings);

}  // namespace gpu_report
