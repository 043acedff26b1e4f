// What each month of the ledger has held, so that a report can tell when a part of it has been taken away.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/ledger/index/manifest.h"
#include "reporter/model/history.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// The most that each month has held. sync keeps it apart from the index, which may be deleted.
class MonthLog {
public:
    explicit MonthLog(const std::string& state_dir);

    // For a month that has files which cannot be read as they are, such as those compressed by hand.
    void note_unreadable(const std::string& path, const Manifest& present);

    // By writer, for a month of the manifest. Nothing if the month is sealed, which joins its writers.
    using Tallies = std::function<std::optional<std::map<std::string, WriterTally>>(const std::string& path)>;
    // Finds the writers that lack records. An index vouches for those that lacked none when it was made.
    void check_writers(const Manifest& present, bool has_index, const Tallies& tallies_of);
    bool lists_writers_of(const std::string& path) const;
    // The time of the writer's latest record when it last lacked none.
    Time latest_of(const std::string& path, const std::string& writer) const;

    // Also if an import has made up for them since.
    bool has_lost_records() const;
    bool is_incomplete(const std::string& path) const;
    // For months that are about to lose records on purpose. One that is incomplete stays so, unless all its
    // jobs ended by `pruned_before`.
    void expect_fewer(const StateDirectory& state, const std::vector<std::string>& paths,
                      Time pruned_before = 0);

    // An index vouches for all months but those that were incomplete when it was made.
    void add_gaps(const Manifest& present, bool has_index, std::vector<Gap>& gaps) const;

    void update(const StateDirectory& state, const Manifest& present, const Tallies& tallies_of);

    // Why the log could not be read. Empty if it could, or if there is none.
    const Message& problem() const { return m_problem; }

private:
    struct Writer {
        WriterTally most;
        bool lacks_records = false;
    };

    struct Entry {
        MonthContents most;
        bool was_incomplete = false;
        Time missed_since = 0;                       // it stays when an import makes up for the loss
        std::map<std::string, Writer> writers = {};  // only of the months that may still grow
    };

    std::optional<Gap> gap_of(const std::string& path, const Entry& entry, uint64_t records) const;
    bool was_imported_again(const Gap& gap, Time missed_since) const;
    void save(const StateDirectory& state);

    std::string m_state_dir;
    std::map<std::string, Entry> m_entries;  // by path in lower case
    Message m_problem;
};

// The ends of jobs whose starts are nowhere show that older months were taken away before any log was kept.
void add_inferred_gaps(const Manifest& present, const std::string& state_dir, std::vector<Gap>& gaps);

}  // namespace gpu_report
