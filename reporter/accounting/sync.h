#pragma once

#include "reporter/accounting/ledger_writer.h"
#include "reporter/sources/slurm/client.h"
#include "reporter/sources/slurm/scontrol.h"

namespace gpu_report {

struct SyncOptions {
    std::optional<Time> since;  // for slurmdbd's jobs; by default, a little before the last sync
    Seconds max_open_run = k_default_max_open_run;
};

struct SyncResult {
    std::string cluster;
    int64_t added = 0;
    int64_t closed_by_estimate = 0;
    // Why slurmdbd could not be read. What the controller knows has still been taken.
    std::string database_problem;
};

// Adds to the ledger what Slurm knows better. The index must be up to date, and is left to the caller to
// update again. `database` asks slurmdbd, which may take much longer than the controller.
SyncResult reconcile(LedgerWriter& writer, SlurmClient& controller, SlurmClient& database,
                     const SyncOptions& options, Warnings& warnings);

// Under PrivateData, Slurm leaves out other users' jobs without a word. Throws SourceError if it would.
void require_all_jobs_visible(const SlurmConfig& config, SlurmClient& database);

}  // namespace gpu_report
