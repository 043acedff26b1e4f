#include "reporter/ledger/store/ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "reporter/ledger/index/record_codec.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/store/indexer.h"
#include "reporter/ledger/store/live_files.h"
#include "reporter/ledger/store/recording.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/model/job_sieve.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_rows_a_batch = 2048;
constexpr size_t k_most_kept_rows = 300'000;
constexpr size_t k_most_kept_jobs = 10'000;
constexpr Seconds k_retirement = 2 * k_minute;
constexpr uint64_t k_slow_bytes = 8 << 20;
// The live files of more nodes are slow to read, so what sync has gathered from them is used for this long.
constexpr size_t k_few_nodes = 32;
constexpr Seconds k_gathered_lifetime = 5 * k_minute;

std::vector<Mark> marks_in(const std::string& state_dir) {
    require_state_directory(state_dir);
    return list_marks(state_dir);
}

}  // namespace

Ledger::Ledger(const std::string& state_dir, bool use_index, LedgerOptions options)
    : m_state_dir(state_dir),
      m_options(std::move(options)),
      m_marks(marks_in(state_dir)),
      m_index(state_dir, use_index),
      m_unindexed(m_options.writable != nullptr ? state_dir + "/index" : ""),
      m_files(state_dir, m_index, m_unindexed, m_options, m_month_log) {
    if (!m_index.exists() || manifest().head.has_incomplete_months != 0 ||
        m_options.depth != ScanDepth::marked_files) {
        m_month_log.emplace(state_dir);
    }
    read_files(std::exchange(m_marks, {}), m_options.depth);
    if (!m_options.aliases.empty()) {
        m_index.manifest.dictionary.rename_users(m_options.aliases);
    }
}

void Ledger::read_files(std::vector<Mark> marks, ScanDepth depth) {
    m_files.read(std::move(marks), depth);
    for (const std::string& month : m_files.unreadable_months()) {
        (m_month_log ? *m_month_log : m_month_log.emplace(m_state_dir)).note_unreadable(month, manifest());
    }
    if (m_month_log) {
        m_month_log->check_writers(manifest(), m_index.exists(),
                                   std::bind_front(&LedgerFiles::tallies_of, &m_files));
    }
    m_gaps.reset();
}

void Ledger::catch_up(std::vector<Mark> own) {
    std::ranges::move(list_marks(m_state_dir), std::back_inserter(own));
    read_files(std::move(own), m_options.writable != nullptr ? ScanDepth::marked_files : m_options.depth);
    m_unindexed_rows.reset();
}

std::vector<Gap> Ledger::lost_times() const {
    std::vector<Gap> found;
    if (m_month_log) {
        m_month_log->add_gaps(manifest(), m_index.exists(), found);
    }
    add_inferred_gaps(manifest(), m_state_dir, found);
    return found;
}

std::vector<Gap> Ledger::gaps() const {
    if (!m_gaps) {
        std::vector<Gap> found = lost_times();
        if (const Time begins = manifest().head.pruned_before; begins > 0) {
            found.push_back({Gap::Kind::pruned, "", {0, begins}});
        }
        add_recording_gaps(manifest(), m_state_dir, found);
        if (found.empty() && m_joined.empty()) {
            found.push_back({Gap::Kind::unrecorded, "", {0, k_max_time}});
        }
        found.insert(found.end(), m_added_gaps.begin(), m_added_gaps.end());
        m_gaps = std::move(found);
    }
    return *m_gaps;
}

void Ledger::add_gap(Gap gap) {
    m_added_gaps.push_back(std::move(gap));
    m_gaps.reset();
}

void Ledger::read_records(std::span<const JobId> ids, const RecordSink& sink) {
    // What comes from elsewhere than the files, for the ids that have not been given yet.
    std::map<JobId, std::vector<Record>> others;
    if (!ids.empty() && ids.front() == 0 &&
        ((m_month_log && m_month_log->has_lost_records()) || !lost_times().empty())) {
        others[0] = read_site_copy(m_state_dir);
    }
    std::ranges::copy_if(m_joined, std::inserter(others, others.end()),
                         [&](const auto& job) { return std::ranges::binary_search(ids, job.first); });
    const auto give_others_before = [&](uint64_t id) {
        for (; !others.empty() && others.begin()->first < id; others.erase(others.begin())) {
            sink(others.begin()->first, others.begin()->second);
        }
    };
    m_unindexed.read_with(m_index, ids, [&](JobId id, std::vector<Record>& records) {
        give_others_before(id);
        if (!m_options.aliases.empty()) {
            for (Record& record : records) {
                record.job.user = m_options.aliases.present_name(record.job.user);
            }
        }
        if (const auto more = others.extract(id)) {
            records.insert(records.begin(), more.mapped().begin(), more.mapped().end());
        }
        sink(id, records);
    });
    give_others_before(UINT64_MAX);
}

std::pair<std::vector<JobId>, std::vector<JobId>> Ledger::split_by_change(std::span<const JobId> ids) const {
    std::vector<JobId> as_indexed;
    std::vector<JobId> changed;
    as_indexed.reserve(ids.size());
    for (const JobId id : ids) {
        (m_unindexed.has_job(id) || m_joined.contains(id) ? changed : as_indexed).push_back(id);
    }
    return {std::move(as_indexed), std::move(changed)};
}

void Ledger::hold_runs(std::span<const JobId> ids) {
    const auto [as_indexed, changed] = split_by_change(ids);
    m_index.hold(SegmentInfo::run_blocks, as_indexed);
    m_index.hold(SegmentInfo::record_blocks, changed);
}

void Ledger::read_runs(std::span<const JobId> ids, GpuNames names, const RunSink& sink) {
    const auto [as_indexed, changed] = split_by_change(ids);
    // A few that have changed are kept until their turn. Many could fill the memory.
    if (changed.size() > k_most_kept_jobs || as_indexed.empty()) {
        RecordStore::read_runs(ids, sink);
        return;
    }
    std::deque<std::vector<Run>> merged;
    RecordStore::read_runs(changed, [&](std::vector<Run>& runs) {
        if (!runs.empty()) {
            merged.push_back(std::move(runs));
        }
    });
    const auto give_merged_before = [&](uint64_t id) {
        for (; !merged.empty() && merged.front().front().job.id < id; merged.pop_front()) {
            sink(merged.front());
        }
    };
    m_index.read_runs(as_indexed, names, [&](std::vector<Run>& runs) {
        give_merged_before(runs.front().job.id);
        for (auto run = runs.begin(); run != runs.end() && !m_options.aliases.empty(); ++run) {
            run->job.user = m_options.aliases.present_name(run->job.user);
        }
        sink(runs);
    });
    give_merged_before(UINT64_MAX);
}

void Ledger::narrow_by_name(std::vector<JobId>& ids, Window window,
                            const std::function<bool(const std::string&)>& is_wanted) {
    const std::vector<JobId> named = m_index.jobs_named(is_wanted, window);
    JobSieve sieve;
    std::ranges::for_each(named, [&](JobId id) { sieve.add(id); });
    std::erase_if(ids, [&](JobId id) {
        return !(sieve.may_have(id) && std::ranges::binary_search(named, id)) && !m_unindexed.has_job(id) &&
               !m_joined.contains(id);
    });
}

std::vector<JobId> Ledger::members_of(JobId parent) {
    std::vector<JobId> jobs = m_index.members_of(parent);
    m_unindexed.read_with(
        m_index, m_unindexed.ids_near_members_of(parent), [&](JobId id, std::vector<Record>& records) {
            for (const Record& record : records) {
                if (const auto& membership = record.job.array ? record.job.array : record.job.het;
                    membership && membership->parent == parent) {
                    jobs.push_back(id);
                }
            }
        });
    return distinct(std::move(jobs));
}

std::vector<std::string> Ledger::nodes_with(const std::string& uuid) {
    std::vector<std::string> nodes = m_index.devices().nodes_with(uuid);
    // With no index, all UUIDs have gone into the table.
    std::vector<JobId> spelled_out;
    for (const uint32_t segment : m_index.exists() ? m_unindexed.segments() : std::set<uint32_t>{}) {
        std::ranges::copy(m_unindexed.ids_in(segment), std::back_inserter(spelled_out));
    }
    for (const auto& [id, records] : m_joined) {
        spelled_out.push_back(id);
    }
    std::erase(spelled_out, 0);
    read_records(distinct(std::move(spelled_out)), [&](JobId, std::vector<Record>& records) {
        for (const Record& record : records) {
            if (std::ranges::any_of(
                    record.gpus, [&](const HeldGpu& gpu) { return equals_ignoring_case(gpu.uuid, uuid); })) {
                nodes.push_back(record.node);
            }
        }
    });
    return distinct(std::move(nodes));
}

std::set<uint32_t> Ledger::segments() {
    std::set<uint32_t> numbers = m_unindexed.segments();
    for (const JobId id : m_index.recent_ids()) {
        numbers.insert(id / k_segment_ids);
    }
    for (const SegmentInfo& info : manifest().segments) {
        numbers.insert(info.number);
    }
    numbers.erase(k_recent_segment);
    return numbers;
}

void Ledger::scan_unindexed(const RowSink& sink) {
    if (m_unindexed_rows) {
        sink(m_unindexed_rows->batch());
        return;
    }
    RowTable table;
    bool has_all = true;
    const auto flush = [&] {
        for (const UsageRow& row : table.rows) {
            m_first_unindexed_start = std::min<Time>(m_first_unindexed_start, row.start);
        }
        sink(table.batch());
    };
    const auto add = [&](JobId, const std::vector<Record>& records) {
        append_rows(merge_records(records), m_index.manifest.dictionary, table);
        if (table.rows.size() >= (has_all ? k_most_kept_rows : k_rows_a_batch)) {
            flush();
            table = {};
            has_all = false;
        }
    };
    // The joined records are of other clusters, and so make runs of their own.
    const auto joined = std::exchange(m_joined, {});
    std::vector<JobId> ids;
    for (const uint32_t segment : m_unindexed.segments()) {
        std::ranges::remove_copy(m_unindexed.ids_in(segment), std::back_inserter(ids), 0);
        if (ids.size() >= k_segment_ids / 2) {
            read_records(std::exchange(ids, {}), add);
        }
    }
    read_records(ids, add);
    for (const auto& [id, records] : m_joined = joined) {
        add(id, records);
    }
    flush();
    if (has_all) {
        m_unindexed_rows = std::move(table);
    }
}

void Ledger::scan(const RowSelection& selection, const RowSink& sink) {
    scan_with(1, selection, [&](size_t, const RowBatch& rows) { sink(rows); });
}

void Ledger::scan_in_lanes(const RowSelection& selection, const LaneSink& sink) {
    scan_with(k_lanes, selection, sink);
}

void Ledger::scan_with(size_t lanes, const RowSelection& selection, const LaneSink& sink) {
    scan_unindexed([&](const RowBatch& rows) { sink(0, rows); });
    std::vector<NameId> users;
    for (NameId name = 0; selection.wants_user && name < dictionary().names().size(); ++name) {
        if (selection.wants_user(m_options.aliases.present_name(dictionary().name(name)))) {
            users.push_back(name);
        }
    }
    Index::Outdated outdated{std::bind_front(&UnindexedRecords::has_job, &m_unindexed),
                             m_unindexed.segments()};
    if (!m_unindexed.empty()) {
        outdated.segments.insert(k_recent_segment);
    }
    m_index.scan(selection, users, outdated, lanes, sink);
}

std::optional<Time> Ledger::first_start() const {
    Time first = m_first_unindexed_start;
    for (const SegmentInfo& info : manifest().segments) {
        first = std::min<Time>(first, info.first_start);
    }
    return first == UINT32_MAX ? std::nullopt : std::optional(first);
}

void Ledger::update_index(bool tidy) {
    const StateDirectory& state = *m_options.writable;
    const StateDirectory directory = state.enter("index");
    Manifest& next = m_index.manifest;
    const std::vector<uint64_t> former_files = m_index.published_files();
    const Time now = current_time();
    // Queries check what they read. This finds damage before they do: at once if a file was touched, else
    // daily.
    const bool is_due = now - next.head.verified_at >= k_day;
    m_index.verify(is_due);
    if (m_unindexed.has_job(0)) {
        save_site_copy(state, records_of(0));
    }
    write_segments(directory, m_index, m_unindexed, live_measures_of(running_jobs({}, {})), tidy);
    m_files.store_tables();
    // First, because a query takes the index as proof that the log is up to date.
    month_log().update(state, next, std::bind_front(&LedgerFiles::tallies_of, &m_files));
    const uint64_t has_incomplete_months = month_log().has_lost_records() ? 1 : 0;
    if (std::exchange(next.head.has_incomplete_months, has_incomplete_months) != has_incomplete_months ||
        is_due || m_files.has_changed() || next.files() != former_files ||
        !touch_file(directory.fd(), "manifest")) {
        next.head.built_at = now;
        next.head.verified_at = is_due ? now : next.head.verified_at;
        next.save(directory);
    }
    m_index.reopen();
    m_unindexed.clear();
    m_unindexed_rows.reset();
    m_gaps.reset();
    m_files.note_published();
    std::vector<uint64_t> retired;
    std::ranges::set_difference(former_files, next.files(), std::back_inserter(retired));
    for (const uint64_t file : retired) {
        touch_file(directory.fd(), index_file_name(file));
    }
    remove_retired_files(directory, next, tidy ? 0 : k_retirement);
}

Ledger::RunningJobs Ledger::running_jobs(RowSelection selection, const std::set<JobId>& jobs) {
    RunningJobs running;
    if (!path_exists(m_state_dir + "/" + k_live_directory)) {
        return running;
    }
    std::set<JobId> wanted = jobs;
    for (const JobId job : jobs) {
        std::ranges::copy(members_of(job), std::inserter(wanted, wanted.end()));
    }
    selection.open_only = true;
    selection.measures = MeasureRows::none;
    scan(selection, [&](const RowBatch& rows) {
        for (const UsageRow& row : rows) {
            const Labels& labels = dictionary().labels()[row.labels];
            if (is_open(row.ending()) && (jobs.empty() || wanted.contains(row.job)) &&
                (!selection.wants_user || selection.wants_user(dictionary().name(labels.user)))) {
                running.push_back({labels.cluster, row.node, row.job});
            }
        }
    });
    return running;
}

std::vector<Record> Ledger::live_measures_of(const RunningJobs& running) const {
    std::set<JobId> jobs;
    std::map<NameId, std::set<std::string>> nodes_by_cluster;
    for (const auto& [cluster, node, job] : running) {
        jobs.insert(job);
        nodes_by_cluster[cluster].insert(dictionary().name(node));
    }
    std::vector<Record> measures;
    for (const auto& [cluster, nodes] : nodes_by_cluster) {
        std::ranges::move(
            read_live_measures(m_state_dir, dictionary().name(cluster), {nodes.begin(), nodes.end()},
                               [&](JobId job) { return jobs.contains(job); }),
            std::back_inserter(measures));
    }
    return measures;
}

void Ledger::add_live_measures(const RowSelection& selection, const std::set<JobId>& jobs,
                               bool only_in_rows) {
    RunningJobs running = running_jobs(selection, jobs);
    std::vector<NameId> nodes;
    std::ranges::transform(running, std::back_inserter(nodes), &RunningJob::node);
    if (only_in_rows && current_time() - indexed_at() <= k_gathered_lifetime &&
        distinct(std::move(nodes)).size() > k_few_nodes) {
        std::erase_if(running, [&](const RunningJob& one) { return !m_unindexed.has_job(one.job); });
    }
    RecordEncoder encoder(nullptr);
    UnindexedRecords::Batch batch;
    for (const Record& record : live_measures_of(running)) {
        encoder.append_entry({&record, 1}, batch.entries);
    }
    if (!batch.entries.empty()) {
        m_unindexed.add(batch);
        m_unindexed_rows.reset();
    }
}

void Ledger::add_warnings(Warnings& warnings) const {
    if (const Damage& damage = manifest().damage; damage.lines > 0) {
        warnings.push_back("skipped_in_ledger"_msg("n_damaged_line"_msg(damage.lines),
                                                   listed(damage.examples),
                                                   damage.lines > damage.examples.size() ? ", ..." : ""));
    }
    if (m_month_log && !m_month_log->problem().empty()) {
        warnings.push_back(m_month_log->problem());
    }
    std::vector<std::string> places;
    for (const auto& [path, line] : m_files.unfinished()) {
        places.push_back(fmt::format("{}:{}", path, line));
    }
    if (!places.empty()) {
        warnings.push_back("skipped_ledger_line_torn_or"_msg(listed(places, 5)));
    }
}

bool Ledger::is_slow() const {
    return m_files.bytes_read() > k_slow_bytes;
}

Message with_ledger(const std::string& state_dir, const LedgerOptions& options,
                    const std::function<void(Ledger&)>& use) {
    Message reason;
    // The second try is for a sync that replaced the index during the first.
    for (int tries = 0; tries < 2; ++tries) {
        try {
            Ledger ledger(state_dir, true, options);
            use(ledger);
            return {};
        } catch (const IndexUnusable& error) {
            reason = error.message();
        }
    }
    Ledger ledger(state_dir, false, options);
    use(ledger);
    return reason;
}

}  // namespace gpu_report
