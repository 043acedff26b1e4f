#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/writers/deduplicate.h"
#include "reporter/ledger/writers/forgotten.h"
#include "reporter/ledger/writers/private_directory.h"
#include "reporter/util/error.h"
#include "reporter/util/time_zone.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// Adds to the ledger what it does not know yet, and keeps the index. While it exists, no other does.
class LedgerWriter {
public:
    // `role` is such as "sync" or "import". With the host's name, it names the file that is written. Only the
    // import of a file needs a zone.
    LedgerWriter(const std::string& state_dir, const std::string& role, TimeZone zone_of_files = {});

    // Call it with each answer of Slurm about PrivateData, before what Slurm tells is written.
    void follow_privacy(const SlurmPrivacy& slurm);
    void open_to_users() { gpu_report::open_to_users(m_state); }

    // Calls `use` with the ledger as it is now. If the index proves unusable, that is rebuilt, and `use` is
    // called again.
    void with_ledger(const std::function<void(Ledger&)>& use);

    // Appends those records about jobs that change what `store` says. So doing it twice adds nothing.
    void add_new_records(std::vector<Record> records, RecordStore& store, RecordCounts& counts);

    // Appends the records about a cluster's nodes or accounts that differ from the last ones.
    void add_site_changes(std::vector<Record> records, RecordStore& store);
    void append(std::vector<Record> records);

    // Rebuilds the index if it is missing or damaged. `warnings`, unless null, gets the ledger's damaged
    // lines. `tidy` is as for Ledger::update_index().
    void update_index(Warnings* warnings, bool tidy = false);
    // For after records have been changed or taken out.
    void rebuild_index(Warnings* warnings);

    const StateDirectory& state() const { return m_state; }
    const std::string& state_dir() const { return m_state.path(); }

    // Who changes one of these must save it.
    Forgotten& forgotten() { return m_forgotten; }
    Pruning& pruning() { return m_pruning; }

private:
    void open_ledger(bool use_index);
    void drop_torn_line(const std::string& cluster, Time now) const;

    bool m_was_open;
    StateDirectory m_state;
    std::string m_name;
    Fd m_lock;
    Forgotten m_forgotten;
    Pruning m_pruning;
    TimeZone m_zone_of_files;
    std::unique_ptr<Ledger> m_ledger;
    std::vector<Mark> m_own_marks;
};

}  // namespace gpu_report
