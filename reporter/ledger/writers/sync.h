#pragma once

#include "reporter/ledger/writers/ledger_writer.h"
#include "reporter/model/retention.h"
#include "reporter/slurm/client.h"
#include "reporter/slurm/scontrol.h"

namespace gpu_report {

struct SyncOptions {
    std::optional<Time> since;  // for slurmdbd's jobs; by default, a little before the last sync
    Seconds max_open_run = k_default_max_open_run;
    std::chrono::seconds slurm_timeout{0};
    Retention retention;
    bool index_only = false;
};

struct SyncResult {
    std::string cluster;
    int64_t added = 0;
    int64_t closed_by_estimate = 0;
    // Why slurmdbd could not be read. What the controller knows has still been taken.
    Message database_problem;
};

// Adds to the ledger what Slurm knows better, and updates the index. Throws SourceError if the controller
// cannot be read; the index is then up to date all the same.
SyncResult sync_ledger(const std::string& state_dir, const SyncOptions& options, Warnings& warnings);

// Under PrivateData, Slurm leaves out other users' jobs without a word. Throws SourceError if it would.
void require_all_jobs_visible(const PrivateData& privacy, const SlurmConfig& config, SlurmClient& database);

}  // namespace gpu_report
