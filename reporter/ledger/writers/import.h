// Backfills history that no plugin recorded. Updating the index is left to the caller.
#pragma once

#include "reporter/ledger/writers/ledger_writer.h"
#include "reporter/slurm/sacct.h"

namespace gpu_report {

struct ImportOptions {
    std::string cluster;          // outranks a file's own Cluster column
    std::string default_cluster;  // for a file with none
    std::optional<double> shards_per_gpu;
    std::function<void(double done)> on_progress;  // from 0 to 1
    TimeZone zone;                                 // of the times in messages
    // What sacct was asked for when it made the file, if that is known.
    std::optional<Time> file_from = {};
    std::optional<Time> file_to = {};
};

struct ImportResult {
    int64_t runs = 0;
    int64_t runs_with_gpus = 0;
    int64_t added = 0;
    int64_t known = 0;
    int64_t unreadable_rows = 0;
    std::vector<Message> problems;
    std::optional<Window> span;
};

// What a pipe gives is first copied to a temporary file, so that no lock is held while it is waited for.
// "-" is standard input. Throws InputError, also if it is compressed and damaged.
Fd open_import_file(const std::string& path);

// It may be compressed with gzip, xz or zstd. Unreadable rows are reported in the result; the others are
// imported.
ImportResult import_file(LedgerWriter& writer, int file, const SacctReader::Options& format,
                         const ImportOptions& options, Warnings& warnings);

ImportResult import_from_sacct(LedgerWriter& writer, SlurmClient& controller, SlurmClient& database,
                               Window window, const ImportOptions& options, Warnings& warnings);

}  // namespace gpu_report
