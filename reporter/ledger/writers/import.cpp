#include "reporter/ledger/writers/import.h"

#include <cstring>
#include <filesystem>
#include <utility>

#include "reporter/ledger/store/down_files.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/store/read_log.h"
#include "reporter/ledger/writers/batcher.h"
#include "reporter/ledger/writers/import_log.h"
#include "reporter/ledger/writers/past_nodes.h"
#include "reporter/ledger/writers/slurm_records.h"
#include "reporter/ledger/writers/sync.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/squeue.h"
#include "reporter/util/compression.h"
#include "reporter/util/display_text.h"
#include "reporter/util/file_system.h"
#include "reporter/util/path.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// sacct lists the jobs that ran at any time in the window that it was given, so the first of them may have
// begun long before that, and the last may have ended long after.
class FileSpan {
public:
    void add(Time start, Time end) {
        m_starts.push_back(static_cast<uint32_t>(start));
        m_ends.push_back(static_cast<uint32_t>(end));
    }

    // From the last start before any job ended to the first end after all had started, widened to whole days.
    Window covered(const TimeZone& zone) const {
        const auto [first_start, last_start] = std::ranges::minmax(m_starts);
        const auto [first_end, last_end] = std::ranges::minmax(m_ends);
        uint32_t first = first_start;
        uint32_t last = last_end;
        for (size_t i = 0; i < m_starts.size(); ++i) {
            first = m_starts[i] < first_end ? std::max(first, m_starts[i]) : first;
            last = m_ends[i] > last_start ? std::min(last, m_ends[i]) : last;
        }
        return clipped({start_of(CalendarUnit::day, first, zone), start_of(CalendarUnit::day, last, zone, 1)},
                       {first_start, last_end});
    }

private:
    std::vector<uint32_t> m_starts;
    std::vector<uint32_t> m_ends;
};

class Importer {
public:
    Importer(LedgerWriter& writer, Ledger& ledger, std::string source, const ImportOptions& options)
        : m_writer(writer),
          m_batcher(writer, ledger),
          m_options(options),
          m_log{ImportLog::unused_time(writer.state_dir()), std::move(source)} {}

    void add(Record&& record) {
        std::string& cluster = record.job.cluster;
        // As Slurm itself does with ClusterName.
        cluster = to_lower(!m_options.cluster.empty() ? m_options.cluster
                           : cluster.empty()          ? m_options.default_cluster
                                                      : cluster);
        if (cluster.empty()) {
            throw InputError("file_names_no_cluster"_msg);
        }
        SlurmView& view = *record.slurm;
        if (view.shards > 0 && m_options.shards_per_gpu) {
            add_amount(view.gpus, "",
                       static_cast<double>(std::exchange(view.shards, 0)) / *m_options.shards_per_gpu);
        }
        record.time = m_log.time;
        const Time last = view.end.value_or(view.seen.value_or(view.start));
        const Window span = m_result.span.value_or(Window{view.start, last});
        m_result.span = {std::min(span.from, view.start), std::max(span.to, last)};
        m_spans[cluster].add(view.start, last);
        ++m_result.runs;
        m_result.runs_with_gpus += !view.gpus.empty() || view.shards > 0 ? 1 : 0;
        m_runs_without_user += record.job.user == k_unknown_user ? 1 : 0;
        m_runs_with_shards += view.shards > 0 ? 1 : 0;
        if (view.end || view.seen) {
            m_batcher.add(std::move(record));
        } else {
            m_without_elapsed.push_back(std::move(record));
        }
    }

    ImportResult finish(Warnings& warnings) {
        if (!m_without_elapsed.empty()) {
            warnings.push_back("jobs_without_elapsed"_msg(m_without_elapsed.size(),
                                                          format_local(m_result.span->to, m_options.zone)));
        }
        for (Record& record : m_without_elapsed) {
            record.slurm->seen = m_result.span->to;
            m_batcher.add(std::move(record));
        }
        const RecordCounts& outcome = m_batcher.flush();
        save_log(outcome);
        m_result.added = outcome.added;
        m_result.known = outcome.known;
        if (outcome.shifted > 0) {
            warnings.push_back("left_out_shifted_runs"_msg(outcome.shifted, m_options.zone.name()));
        }
        if (outcome.pruned > 0) {
            warnings.push_back("left_out_pruned_runs"_msg(
                outcome.pruned, format_local(m_writer.pruning().before, m_options.zone)));
        }
        if (m_runs_without_user > 0) {
            warnings.push_back("runs_without_user"_msg(m_runs_without_user, k_unknown_user));
        }
        if (m_runs_with_shards > 0) {
            warnings.push_back("runs_held_shards"_msg(m_runs_with_shards));
        }
        if (m_result.runs > 0 && m_result.runs_with_gpus == 0) {
            warnings.push_back("no_imported_job_shows_gpu"_msg);
        }
        return m_result;
    }

    void add_nodes(std::vector<Record> nodes) { m_batcher.add_nodes(std::move(nodes)); }

    // For a file that was read whole.
    void note_file_as_read() {
        for (auto& [cluster, span] : m_spans) {
            const Window found = span.covered(m_options.zone);
            note_as_read(cluster,
                         {m_options.file_from.value_or(found.from), m_options.file_to.value_or(found.to)});
        }
    }

    // The entry is made even for no time at all, since it tells that the jobs' own times prove nothing.
    void note_file_as_torn() const {
        for (const auto& [cluster, span] : m_spans) {
            note_as_read(cluster, {time(), time()});
        }
    }

    void note_as_read(const std::string& cluster, Window during) const {
        ReadLog(m_writer.state_dir(), file_name_for(cluster)).add(m_writer.state(), {during, time()});
    }

    Time time() const { return m_log.time; }

private:
    void save_log(const RecordCounts& counts) {
        m_log.left_out = counts.shifted;
        for (const auto& [cluster, ids] : counts.repeated) {
            m_log.repeated[cluster] = distinct(ids);
        }
        if (m_result.runs > 0) {
            m_log.save(m_writer.state());
        }
    }

    LedgerWriter& m_writer;
    Batcher m_batcher;
    const ImportOptions& m_options;
    ImportLog m_log;
    std::vector<Record> m_without_elapsed;
    std::map<std::string, FileSpan> m_spans;  // by cluster
    int64_t m_runs_with_shards = 0;
    int64_t m_runs_without_user = 0;
    ImportResult m_result;
};

void read_text_file(int file, const std::string& name, SacctReader& reader, const ImportOptions& options) {
    const auto size = static_cast<double>(info_of(file).value_or(FileInfo{}).size);
    bool is_first = true;
    read_decompressed(file, name, [&](std::string_view piece, uint64_t position) {
        if (std::exchange(is_first, false) && (piece.starts_with("PK\x03\x04") || piece.starts_with("BZh"))) {
            throw InputError("import_file_not_text"_msg(name));
        }
        reader.feed(piece);
        options.on_progress(std::min(static_cast<double>(position) / size, 1.0));
    });
}

Fd copy_of_pipe(const Fd& pipe, const Message& name) {
    Fd copy = open_temporary_file("");
    std::string buffer(1 << 20, '\0');
    for (auto piece = read_next(pipe.get(), buffer); piece != ""; piece = read_next(pipe.get(), buffer)) {
        if (!piece) {
            throw InputError("cannot_read"_msg(name, std::strerror(errno)));
        }
        if (write_all(copy.get(), *piece) != piece->size()) {
            throw_errno("copy " + name.english() + " to", "a temporary file in TMPDIR");
        }
    }
    return copy;
}

ImportResult import_rows(Importer& importer, int file, const SacctReader::Options& format,
                         const ImportOptions& options, Warnings& warnings) {
    SacctReader reader(format, [&](Record&& record) {
        record.source = RecordSource::file;
        importer.add(std::move(record));
    });
    read_text_file(file, format.name, reader, options);
    SacctReader::Summary summary = reader.finish();
    if (summary.suspect_zone_rows > 0) {
        warnings.push_back("runs_an_hour_off"_msg(summary.suspect_zone_rows, format.zone.name()));
    }
    if (!summary.continued_lines.empty()) {
        warnings.push_back("took_lines_as_job_name"_msg(listed(summary.continued_lines, 5)));
    }
    ImportResult result = importer.finish(warnings);
    if (summary.lone_steps > 0) {
        const Message problem = "passed_over_lone_steps"_msg(summary.lone_steps, summary.first_lone_step);
        warnings.push_back(result.runs > 0 || summary.unreadable_rows > 0 ? problem
                                                                          : throw InputError(problem));
    }
    summary.unreadable_rows == 0 ? importer.note_file_as_read() : importer.note_file_as_torn();
    result.unreadable_rows = summary.unreadable_rows;
    result.problems = std::move(summary.problems);
    return result;
}

ImportResult import_window(LedgerWriter& writer, Ledger& ledger, SlurmClient& controller,
                           SlurmClient& database, Window window, const ImportOptions& options,
                           Warnings& warnings) {
    const auto answers = controller.ask(
        {config_request(), nodes_request(), jobs_request(JobQuery::holders, controller.token())});
    const SlurmConfig config = parse_config(answers[0]);
    if (!config.has_database) {
        throw SourceError("no_history_to_import"_msg);
    }
    const PrivateData database_privacy = read_database_privacy(database);
    writer.follow_privacy({config, database_privacy});
    require_all_jobs_visible(config, config, database);
    require_all_jobs_visible(database_privacy, config, database);
    const bool is_local = options.cluster.empty() || equals_ignoring_case(options.cluster, config.cluster);
    Cluster cluster;
    cluster.name = is_local ? config.cluster : to_lower(options.cluster);
    if (is_local) {
        cluster.nodes = parse_nodes(answers[1], warnings);
        cluster.jobs = parse_jobs(answers[2], JobQuery::holders, controller.token(), cluster.name);
    }

    Importer importer(writer, ledger, "sacct", options);
    const Time now = std::time(nullptr);
    const SlurmRecords records(cluster, importer.time());
    importer.add_nodes(records.node_records());
    Sacct sacct(database, is_local ? "" : cluster.name, warnings);
    std::vector<std::string> runaways;
    const auto take = [&](Record record) {
        SlurmView& view = *record.slurm;
        records.convert_shards(view);
        if (!view.end) {
            view.seen = std::max(now, view.start);
        }
        if (!view.end && is_local && view.start < now - k_minute &&
            find_job(cluster.jobs, record.job.id) == nullptr) {
            runaways.push_back(display_id(record.job));
        } else {
            importer.add(std::move(record));
        }
    };
    sacct.read_window(window, take, [&](Time done) {
        options.on_progress(static_cast<double>(done - window.from) / static_cast<double>(window.length()));
    });
    if (!runaways.empty()) {
        warnings.push_back("left_out_runaway_jobs"_msg(listed(runaways)));
    }
    ImportResult result = importer.finish(warnings);
    writer.add_site_changes(records.node_records(), ledger);
    writer.add_site_changes(
        account_records(read_account_tree(database, cluster.name), cluster.name, importer.time()), ledger);
    writer.add_site_changes(read_usage_factors(database, cluster.name, importer.time()), ledger);
    try {
        // Up to now, so that what is taken for each node does not depend on the window.
        const SlurmEvents events = read_events(database, cluster.name, {0, now});
        std::vector<Record> site = records.node_records();
        std::ranges::move(ledger.records_of(0), std::back_inserter(site));
        writer.append(past_node_records(events, site, cluster.name, importer.time()));
        save_down_time(writer.state(), cluster.name, events.down_time());
    } catch (const SourceError& error) {
        warnings.push_back("past_capacity_not_read"_msg(error.message()));
    }
    importer.note_as_read(cluster.name, sacct.is_complete() ? window : Window{window.to, window.to});
    if (ReadLog log(writer.state_dir(), file_name_for(cluster.name));
        is_local && window.to >= now && window.length() >= k_day && sacct.is_complete() &&
        !log.synced_until()) {
        log.add(writer.state(), {{now, now}});
    }
    return result;
}

}  // namespace

Fd open_import_file(const std::string& path) {
    const Message name = path == "-" ? "standard_input"_msg : verbatim(path);
    Fd file = open_input(path);
    const auto info = file ? info_of(file.get()) : std::nullopt;
    if (!info) {
        throw InputError("cannot_read"_msg(name, std::strerror(errno)));
    }
    if (path == "-" || !info->is_regular) {
        file = copy_of_pipe(file, name);
    }
    try {
        // Its checksum comes last, and by then wrong rows would be in the ledger.
        check_compressed(file.get(), name.english());
    } catch (const DecompressionError& error) {
        throw InputError("cannot_decompress_import"_msg(name, error.message()));
    }
    return file;
}

ImportResult import_file(LedgerWriter& writer, int file, const SacctReader::Options& format,
                         const ImportOptions& options, Warnings& warnings) {
    ImportResult result;
    const std::string source = as_path(format.name).filename().string();
    writer.with_ledger([&](Ledger& ledger) {
        Importer importer(writer, ledger, source, options);
        result = import_rows(importer, file, format, options, warnings);
    });
    return result;
}

ImportResult import_from_sacct(LedgerWriter& writer, SlurmClient& controller, SlurmClient& database,
                               Window window, const ImportOptions& options, Warnings& warnings) {
    ImportResult result;
    writer.with_ledger([&](Ledger& ledger) {
        result = import_window(writer, ledger, controller, database, window, options, warnings);
    });
    return result;
}

}  // namespace gpu_report
