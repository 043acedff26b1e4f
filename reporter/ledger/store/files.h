#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "reporter/ledger/index/index.h"
#include "reporter/ledger/store/file_reader.h"
#include "reporter/ledger/store/layout.h"
#include "reporter/ledger/store/months.h"
#include "reporter/ledger/store/pruning.h"
#include "reporter/ledger/store/unindexed_records.h"
#include "reporter/util/file_system.h"
#include "spank/record/mark.h"

namespace gpu_report {

// Which files are looked at for new lines.
enum class ScanDepth {
    marked_files,  // for queries, which trust the marks for as long as sync keeps the index fresh
    live_months,   // for sync: also the months that are still written or have changed, and a few other files
    all_files,
};

struct LedgerOptions {
    ScanDepth depth = ScanDepth::marked_files;
    // For a caller that has another way to its answer. Past this, TooMuchUnindexed is thrown.
    uint64_t max_unindexed_bytes = UINT64_MAX;
    // For reports, never for a writer: users are given their present names.
    UserAliases aliases = {};
    // Set by the one who holds sync's lock, and is going to update the index.
    const StateDirectory* writable = nullptr;
    // Changes each new record as the index is to have it, and returns whether it did. Threads call it.
    std::function<bool(Record&)> mask = {};
};

class TooMuchUnindexed : public std::exception {};

std::vector<Mark> list_marks(const std::string& state_dir);

// Reads the lines that the index lacks into `records`, and notes its progress in the index's manifest. Throws
// IndexUnusable if the files have changed in a way that the index cannot follow.
class LedgerFiles {
public:
    // `month_log` is there whenever an index would not vouch for all months.
    LedgerFiles(std::string state_dir, Index& index, UnindexedRecords& records, const LedgerOptions& options,
                const std::optional<MonthLog>& month_log);

    // The marks must have been listed before the manifest was read, or a sync in between could hide lines.
    void read(std::vector<Mark> marks, ScanDepth depth);
    // For files that were replaced by others with no fewer records. The next read() takes the month anew.
    void forget_month(const std::string& path);

    // Writes the tables of files that have changed, for the manifest to name.
    void store_tables();
    // Once that manifest is published. It removes the marks that were read.
    void note_published();

    // By path: the numbers of last lines that are being written, or were torn a short while ago.
    const std::map<std::string, uint64_t>& unfinished() const { return m_unfinished; }
    // The months that have records in a form that cannot be read: compressed, damaged, or behind a broken
    // link.
    std::set<std::string> unreadable_months() const;
    // As MonthLog::Tallies.
    std::optional<std::map<std::string, WriterTally>> tallies_of(const std::string& month);
    // By month: the files with records that the mask changed.
    std::map<std::string, std::vector<std::string>> masked_files();
    uint64_t bytes_read() const { return m_bytes_read; }
    bool has_changed() const { return m_has_changed; }

private:
    struct Table {
        MonthFiles files;
        bool has_changed = false;
    };

    // One file to look at, and what was found.
    struct Visit {
        std::string month;
        std::string name;
        FileProgress progress;
        int directory = -1;  // if it is open, the file is opened only if its size or time has changed
        bool is_gone = false;
        bool is_unfinished = false;
        MonthContents contents = {};
        Damage damage = {};
    };

    std::string path_of(const std::string& month) const { return m_state_dir + "/ledger/" + month; }
    Table& table_of(const std::string& month);
    bool is_live(const std::string& month, const std::string* next) const;
    bool trusts_marks() const;
    std::set<std::string> read_marked(const std::vector<Mark>& marks);
    void scan_months(ScanDepth depth, const std::set<std::string>& also);
    void sample(std::vector<std::string> months);
    void read_months(std::set<std::string> months);
    void plan_month(const std::string& month, int directory, std::vector<Visit>& visits);
    // Returns the months in which a file was gone.
    std::set<std::string> run(std::vector<Visit> visits);
    void visit(Visit& file);
    FileEnd read_lines(int fd, const FileInfo& info, const std::string& path, Visit& file);
    const Pruning& pruning();

    std::string m_state_dir;
    Index& m_index;
    Manifest& m_manifest;
    UnindexedRecords& m_records;
    const LedgerOptions& m_options;
    const std::optional<MonthLog>& m_month_log;
    std::map<std::string, Table> m_tables;
    std::set<std::string> m_forgotten_months;
    std::map<std::string, Mark> m_marks;  // by name: those that a writer has read up to
    std::map<std::string, uint64_t> m_unfinished;
    std::set<std::string> m_unreadable_months;
    std::mutex m_mutex;
    std::optional<Pruning> m_pruning;
    std::atomic<uint64_t> m_bytes_read = 0;
    bool m_has_changed = false;
};

}  // namespace gpu_report
