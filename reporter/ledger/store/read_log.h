// The times of which all of Slurm's jobs have been taken into the ledger, in STATE/sync/CLUSTER.read.json.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporter/util/time_text.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

class ReadLog {
public:
    struct Entry {
        Window during;    // from 0 stands for since recording began
        Time import = 0;  // the time of the import that read it, or 0 for sync
    };

    // `cluster` is spelled as its directory in the ledger is. Throws SourceError if the log is damaged.
    ReadLog(const std::string& state_dir, std::string cluster);

    const std::vector<Entry>& entries() const { return m_entries; }
    // Nothing if sync has never read the cluster.
    std::optional<Time> synced_until() const;

    // These are for the one who holds sync's lock.
    void add(const StateDirectory& state, Entry entry);
    // Sync has passed over the jobs that an import from slurmdbd had added, so it goes back to that time.
    void undo_import(const StateDirectory& state, Time import, bool was_from_slurmdbd);

private:
    void save(const StateDirectory& state) const;

    std::string m_cluster;
    std::vector<Entry> m_entries;
};

}  // namespace gpu_report
