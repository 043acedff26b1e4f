#include "reporter/ledger/writers/sync.h"

#include <set>

#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/store/down_files.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/store/read_log.h"
#include "reporter/ledger/store/sync_files.h"
#include "reporter/ledger/writers/batcher.h"
#include "reporter/ledger/writers/retention.h"
#include "reporter/ledger/writers/slurm_records.h"
#include "reporter/slurm/events.h"
#include "reporter/slurm/names.h"
#include "reporter/slurm/sacct.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/squeue.h"
#include "reporter/util/accounts.h"

namespace gpu_report {
namespace {

// The controller queues its reports while slurmdbd is slow, so they can arrive late.
constexpr Seconds k_overlap = k_hour;
// Older history is a matter for `import`.
constexpr Seconds k_longest_first_sync = 31 * k_day;
constexpr Seconds k_events_interval = 10 * k_minute;

class Reconciler {
public:
    Reconciler(LedgerWriter& writer, SlurmClient& controller, SlurmClient& database,
               const SyncOptions& options, Warnings& warnings)
        : m_writer(writer),
          m_controller(controller),
          m_database(database),
          m_options(options),
          m_warnings(warnings) {}

    SyncResult run() {
        // Before Slurm is asked: only then does a job's absence from its answer prove that the job is over.
        step([&](Ledger& ledger) { find_open_runs(ledger); });
        read_controller();
        const SlurmRecords records(m_cluster, m_now);
        KnownNames names = read_controller_names(m_controller, m_cluster.nodes);
        if (m_config.has_database) {
            try {
                const PrivateData privacy = read_database_privacy(m_database);
                m_writer.follow_privacy({m_config, privacy});
                save_database_privacy(m_writer.state(), privacy);
                require_all_jobs_visible(privacy, m_config, m_database);
                step([&](Ledger& ledger) { take_from_database(records, ledger); });
                add_database_names(m_database, names);
            } catch (const SourceError& error) {
                m_result.database_problem = error.message();
            }
        }
        if (!m_config.has_database) {
            step([&](Ledger& ledger) { note_controller_as_read(ledger); });
        }
        step([&](Ledger& ledger) { take_from_controller(records, ledger); });
        step([&](Ledger& ledger) { close_lost_runs(records, ledger); });
        if (m_result.database_problem.empty()) {
            hide_forgotten_accounts(m_writer.forgotten(), names.accounts);
            save_slurm_names(m_writer.state(), m_cluster.name, names);
        }
        return m_result;
    }

private:
    // Each step sees what the ones before have written.
    void step(const std::function<void(Ledger&)>& work) const { m_writer.with_ledger(work); }

    void find_open_runs(Ledger& ledger) {
        RowSelection selection;
        selection.cpu_jobs_too = true;
        selection.open_only = true;
        ledger.scan(selection, [&](std::span<const UsageRow> rows) {
            for (const UsageRow& row : rows) {
                if (is_open(row.ending())) {
                    m_open.emplace(ledger.dictionary().name(ledger.dictionary().labels()[row.labels].cluster),
                                   row.job);
                }
            }
        });
        m_first_start = ledger.first_start();
    }

    void read_controller() {
        m_now = std::time(nullptr);
        const auto answers = m_controller.ask(
            {config_request(), nodes_request(), jobs_request(JobQuery::accounting, m_controller.token())});
        m_config = parse_config(answers[0]);
        m_writer.follow_privacy(
            {m_config, m_config.has_database ? std::nullopt : std::optional(PrivateData{})});
        require_all_jobs_visible(m_config, m_config, m_database);
        m_cluster.name = m_result.cluster = m_config.cluster;
        m_cluster.nodes = parse_nodes(answers[1], m_warnings);
        m_cluster.jobs = parse_jobs(answers[2], JobQuery::accounting, m_controller.token(), m_cluster.name);
        std::erase_if(m_open, [&](const auto& open) { return open.first != m_cluster.name; });
    }

    ReadLog read_log() const { return {m_writer.state_dir(), file_name_for(m_cluster.name)}; }

    // It forgets a job soon after its end, so a pause leaves a hole.
    void note_controller_as_read(Ledger& ledger) const {
        ReadLog log = read_log();
        Time from = m_now;
        if (const auto last = log.synced_until()) {
            from = m_now - *last <= k_overlap ? std::min(*last, m_now) : m_now;
        } else if (!Site(ledger.records_of(0)).latest(m_cluster.name, RecordKind::node).empty()) {
            // Version 0.1 kept no log here, and only its list of the nodes tells that it ran.
            from = 0;
        }
        log.add(m_writer.state(), {{from, m_now}});
    }

    Time database_since() const {
        if (const auto last = read_log().synced_until()) {
            return std::min(*last, m_now) - k_overlap;
        }
        return std::clamp(m_first_start.value_or(m_now), m_now - k_longest_first_sync, m_now - k_day);
    }

    void take_from_database(const SlurmRecords& records, Ledger& ledger) {
        Sacct sacct(m_database, "", m_warnings);
        Batcher batcher(m_writer, ledger);
        batcher.add_nodes(records.node_records());
        std::set<JobId> ended;
        // Only the controller can tell a running job from a row that slurmdbd never closed.
        const auto take = [&](Record record) {
            if (record.slurm->end && !is_placeholder(record)) {
                record.time = m_now;
                records.convert_shards(*record.slurm);
                if (m_open.contains({m_cluster.name, record.job.id})) {
                    ended.insert(record.job.id);
                }
                batcher.add(std::move(record));
            }
        };
        const Time usual = database_since();
        const Time since = std::max<Time>(std::min(m_options.since.value_or(usual), usual), 1);
        sacct.read_window({since, m_now + 1}, take, [](Time) {});
        std::vector<JobId> older;
        for (const auto& [cluster, id] : m_open) {
            if (!ended.contains(id) && find_job(m_cluster.jobs, id) == nullptr) {
                older.push_back(id);
            }
        }
        sacct.read_jobs(older, take);
        m_result.added += batcher.flush().added;
        // Otherwise the next sync asks for this time again.
        if (sacct.is_complete()) {
            read_log().add(m_writer.state(), {{since, m_now}});
        } else if (!read_log().synced_until()) {
            read_log().add(m_writer.state(), {{usual + k_overlap, usual + k_overlap}});
        }
        m_writer.add_site_changes(
            account_records(read_account_tree(m_database, m_cluster.name), m_cluster.name, m_now), ledger);
        m_writer.add_site_changes(read_usage_factors(m_database, m_cluster.name, m_now), ledger);
        take_down_time();
    }

    void take_down_time() const {
        const Window recent{m_now - k_longest_first_sync, m_now};
        const std::vector<Window> known = read_down_time(m_writer.state_dir(), m_cluster.name, recent).known;
        const Time last = known.empty() ? recent.from : std::min(known.back().to, m_now);
        try {
            if (m_now - last >= k_events_interval) {
                save_down_time(
                    m_writer.state(), m_cluster.name,
                    read_events(m_database, m_cluster.name, {last - k_overlap, m_now}).down_time());
            }
        } catch (
            const SourceError&) {  // NOLINT(bugprone-empty-catch): under PrivateData=events it stays unknown
        }
    }

    void take_from_controller(const SlurmRecords& records, Ledger& ledger) {
        std::vector<JobId> started;
        for (const Job& job : m_cluster.jobs) {
            if (job.start) {
                started.push_back(job.info.id);
            }
        }
        auto recorded = ledger.records_by_job(std::move(started));
        std::vector<Record> found;
        std::optional<std::map<JobId, JobDetail>> details;
        for (const Job& job : m_cluster.jobs) {
            const auto plain = records.run_record(job, nullptr);
            if (!plain) {
                continue;
            }
            std::vector<Record> known = std::move(recorded[job.info.id]);
            if (!job.was_resized) {
                known.push_back(*plain);
            }
            const std::vector<Run> runs = merge_records(known);
            if (!details && records.needs_detail(job, runs)) {
                const std::string& token = m_controller.token();
                details = parse_job_details(m_controller.ask({job_details_request(token)})[0], token,
                                            m_cluster.jobs);
            }
            if (details && details->contains(job.info.id) && records.needs_detail(job, runs)) {
                const JobDetail& detail = details->at(job.info.id);
                std::ranges::move(records.repair_records(job, detail, runs), std::back_inserter(found));
                found.push_back(records.run_record(job, &detail).value());
            } else if (!job.was_resized) {
                found.push_back(*plain);
            }
        }
        add(std::move(found), ledger);
        m_writer.add_site_changes(records.node_records(), ledger);
    }

    void close_lost_runs(const SlurmRecords& records, Ledger& ledger) {
        std::vector<JobId> ids;
        std::ranges::transform(m_open, std::back_inserter(ids), [](const auto& open) { return open.second; });
        std::vector<Record> closings;
        ledger.read_runs(ids, [&](const std::vector<Run>& runs) {
            for (const Run& run : runs) {
                const bool is_lost =
                    is_open(run.ending) && run.job.cluster == m_cluster.name && run.start <= m_now;
                if (auto closing = is_lost ? records.closing_record(run, {m_now, m_options.max_open_run})
                                           : std::nullopt) {
                    closings.push_back(std::move(*closing));
                }
            }
        });
        m_result.closed_by_estimate = add(std::move(closings), ledger);
    }

    int64_t add(std::vector<Record> records, Ledger& ledger) {
        RecordCounts counts;
        m_writer.add_new_records(std::move(records), ledger, counts);
        m_result.added += counts.added;
        return counts.added;
    }

    LedgerWriter& m_writer;
    SlurmClient& m_controller;
    SlurmClient& m_database;
    const SyncOptions& m_options;
    Warnings& m_warnings;
    Time m_now = 0;
    std::optional<Time> m_first_start;
    std::set<std::pair<std::string, JobId>> m_open;
    SlurmConfig m_config;
    Cluster m_cluster;
    SyncResult m_result;
};

}  // namespace

void require_all_jobs_visible(const PrivateData& privacy, const SlurmConfig& config, SlurmClient& database) {
    const std::string user = current_user();
    if (privacy.jobs_are_private && !is_root() && user != config.slurm_user &&
        !(config.has_database && is_operator(database, user))) {
        throw SourceError("slurm_shows_only_own_jobs"_msg(user, config.slurm_user));
    }
}

SyncResult sync_ledger(const std::string& state_dir, const SyncOptions& options, Warnings& warnings) {
    LedgerWriter writer(state_dir, "sync");
    SyncResult result;
    Message problem;
    if (!options.index_only) {
        // So that queries are fast while Slurm is waited for.
        writer.with_ledger([](Ledger& ledger) {
            if (ledger.is_slow()) {
                ledger.update_index(false);
            }
        });
        LocalSlurm controller(options.slurm_timeout);
        LocalSlurm database(k_database_timeout);
        try {
            result = Reconciler(writer, controller, database, options, warnings).run();
        } catch (const SourceError& error) {
            problem = error.message();
        }
    }
    writer.update_index(&warnings);
    apply_retention(writer, options.retention, warnings);
    if (!problem.empty()) {
        throw SourceError(joined({problem, "index_is_up_to_date"_msg}, ". "));
    }
    return result;
}

}  // namespace gpu_report
