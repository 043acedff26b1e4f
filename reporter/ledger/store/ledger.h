#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "reporter/ledger/merge/record_store.h"
#include "reporter/ledger/store/files.h"
#include "reporter/ledger/store/months.h"
#include "reporter/util/error.h"

namespace gpu_report {

// The ledger as it is now: the index, plus the lines written since. Any call can throw IndexUnusable.
class Ledger : public RecordStore {
public:
    Ledger(const std::string& state_dir, bool use_index, LedgerOptions options);

    void scan(const RowSelection& selection, const RowSink& sink) override;
    void scan_in_lanes(const RowSelection& selection, const LaneSink& sink) override;
    const Dictionary& dictionary() const override { return m_index.manifest.dictionary; }
    std::optional<Time> first_start() const override;
    std::vector<Gap> gaps() const override;
    void read_records(std::span<const JobId> ids, const RecordSink& sink) override;
    void read_runs(std::span<const JobId> ids, const RunSink& sink) override {
        read_runs(ids, GpuNames::given, sink);
    }
    void read_runs_in_brief(std::span<const JobId> ids, const RunSink& sink) override {
        read_runs(ids, GpuNames::left_out, sink);
    }
    void hold_runs(std::span<const JobId> ids) override;
    void narrow_by_name(std::vector<JobId>& ids, Window window,
                        const std::function<bool(const std::string&)>& is_wanted) override;
    std::vector<JobId> members_of(JobId parent) override;
    std::vector<std::string> nodes_with(const std::string& uuid) override;

    // Has answers count these records too, which are of other clusters and from another ledger.
    void join(std::map<JobId, std::vector<Record>> records) { m_joined = std::move(records); }
    // For what only the caller knows to be missing.
    void add_gap(Gap gap);

    // Has answers count what has been measured of running jobs and is not in the ledger yet. No `jobs` stands
    // for all that the selection has. Sync puts that into the index's rows, so `only_in_rows` can be quicker.
    void add_live_measures(const RowSelection& selection, const std::set<JobId>& jobs, bool only_in_rows);

    // The gaps that have come from taking records away by hand.
    std::vector<Gap> lost_times() const;

    // About the damaged lines met so far.
    void add_warnings(Warnings& warnings) const;

    // When sync last found the index up to date, or made it so. 0 if there is none.
    Time indexed_at() const { return m_index.checked_at(); }
    // Whether so much is unindexed that a person would notice the wait.
    bool is_slow() const;
    uint64_t unindexed_jobs() const { return m_unindexed.job_count() - (m_unindexed.has_job(0) ? 1 : 0); }
    const Manifest& manifest() const { return m_index.manifest; }
    // The numbers of the segments in whose range of ids there are records.
    std::set<uint32_t> segments();
    // Throws IndexUnusable if a byte of the index is damaged.
    void verify_index() { m_index.verify(true); }

    // Reads what has been written since. `own` are the marks of the caller's own writes.
    void catch_up(std::vector<Mark> own = {});

    // The rest is for the one who holds sync's lock, and has made the index's directory.

    // `tidy` is for after the admin has changed the ledger: it leaves nothing in the index that is not
    // needed.
    void update_index(bool tidy);
    bool is_writable() const { return m_options.writable != nullptr; }
    LedgerFiles& files() { return m_files; }
    MonthLog& month_log() { return m_month_log.value(); }

private:
    struct RunningJob {
        NameId cluster;
        NameId node;
        JobId job;
    };
    using RunningJobs = std::vector<RunningJob>;

    // None if nothing measures them.
    RunningJobs running_jobs(RowSelection selection, const std::set<JobId>& jobs);
    std::vector<Record> live_measures_of(const RunningJobs& running) const;
    // Those whose runs the index has right, and the others.
    std::pair<std::vector<JobId>, std::vector<JobId>> split_by_change(std::span<const JobId> ids) const;
    void read_files(std::vector<Mark> marks, ScanDepth depth);
    void scan_with(size_t lanes, const RowSelection& selection, const LaneSink& sink);
    void read_runs(std::span<const JobId> ids, GpuNames names, const RunSink& sink);
    void scan_unindexed(const RowSink& sink);

    std::string m_state_dir;
    LedgerOptions m_options;
    // These are read in this order, so that none can know of more than the next holds.
    std::vector<Mark> m_marks;
    Index m_index;
    std::optional<MonthLog> m_month_log;
    UnindexedRecords m_unindexed;
    LedgerFiles m_files;

    std::optional<RowTable> m_unindexed_rows;  // kept from the first scan, unless they are too many
    Time m_first_unindexed_start = UINT32_MAX;
    std::map<JobId, std::vector<Record>> m_joined;
    std::vector<Gap> m_added_gaps;
    mutable std::optional<std::vector<Gap>> m_gaps;
};

// Calls `use` with the ledger, and again without the index if that proves unusable. So `use` must begin
// afresh each time. Returns why the index was not used, or nothing.
Message with_ledger(const std::string& state_dir, const LedgerOptions& options,
                    const std::function<void(Ledger&)>& use);

}  // namespace gpu_report
