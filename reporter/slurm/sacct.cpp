#include "reporter/slurm/sacct.h"

#include <algorithm>
#include <utility>

#include "reporter/model/history.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr std::string_view k_columns =
    "JobIDRaw,JobID,Cluster,User,UID,Group,Account,Partition,QOS,State,Start,End,Suspended,TimelimitRaw,"
    "NodeList,AllocTRES,Submit,Eligible,ExitCode,TotalCPU,TRESUsageInTot,JobName";
constexpr Seconds k_longest_slice = 7 * k_day;
constexpr Seconds k_shortest_slice = 10 * k_minute;
constexpr size_t k_ids_a_call = 1000;

// MaxQueryTimeRange, or a reply past slurmdbd's size limit.
bool asks_for_less(const SourceError& error) {
    const std::string text = to_lower(error.what());
    return text.find("too wide") != std::string::npos || text.find("too large") != std::string::npos;
}

}  // namespace

Sacct::Sacct(SlurmClient& client, std::string cluster, Warnings& warnings, Steps steps)
    : m_client(client), m_cluster(std::move(cluster)), m_warnings(warnings), m_steps(steps) {}

void Sacct::read(const std::vector<std::string>& selection, const SacctReader::Sink& sink) {
    // With a last, empty column, a line break in a job's name cannot end its row.
    const auto names = split(k_columns, ",");
    std::vector<std::string> columns(names.begin(), names.end());
    columns.emplace_back("");
    SacctReader reader({"sacct's output", columns, m_client.token(), {}, true}, [&](Record record) {
        record.source = RecordSource::sacct;
        sink(std::move(record));
    });
    SlurmRequest request{"job history",
                         {"sacct", "--allusers", "--duplicates", "--noheader", "--parsable", "--noconvert",
                          "--delimiter=" + m_client.token(), "--format=" + std::string(k_columns),
                          m_cluster.empty() ? "--local" : "--clusters=" + m_cluster}};
    if (m_steps == Steps::left_out) {
        request.arguments.emplace_back("--allocations");
    }
    request.arguments.insert(request.arguments.end(), selection.begin(), selection.end());
    bool has_rows = false;
    request.on_output = [&](std::string_view piece) {
        has_rows = has_rows || !piece.empty();
        reader.feed(piece);
    };
    CommandResult result = std::move(m_client.run({request}).front());
    const std::string errors = result.errors;
    std::ranges::replace(result.errors, '\n', ' ');
    output_of(request, std::move(result));
    if (!has_rows) {
        doubt_empty_answer(errors);
    }
    for (const Message& problem : reader.finish().problems) {
        m_warnings.push_back("skipped_row_of"_msg(problem));
    }
}

// A query that slurmdbd refuses can still exit with 0. What `sacct -V` prints too is about the config alone.
void Sacct::doubt_empty_answer(std::string_view errors) {
    for (const std::string_view line : split(errors, "\n")) {
        const size_t at = line.find("error:");
        if (at == std::string_view::npos || !m_is_complete) {
            continue;
        }
        if (!m_usual_errors) {
            m_usual_errors = m_client.run({{"version", {"sacct", "-V"}}}).front().errors;
        }
        if (m_usual_errors->find(line.substr(at)) == std::string::npos) {
            m_is_complete = false;
            m_warnings.push_back("sacct_listed_no_jobs"_msg(line));
        }
    }
}

void Sacct::give_with_all_steps(std::multimap<JobId, Record> runs, const SacctReader::Sink& sink) {
    std::vector<JobId> ids;
    for (auto& [id, record] : runs) {
        record.slurm.value().steps.reset();
        ids.push_back(id);
    }
    read_jobs(distinct(std::move(ids)), [&](const Record& whole) {
        for (auto [run, last] = runs.equal_range(whole.job.id); run != last; ++run) {
            SlurmView& view = run->second.slurm.value();
            if (view.start == whole.slurm.value().start && view.end == whole.slurm.value().end) {
                view.steps = whole.slurm.value().steps;
            }
        }
    });
    for (auto& [id, record] : runs) {
        sink(std::move(record));
    }
}

void Sacct::read_of_user(const std::string& user, Time since, const SacctReader::Sink& sink) {
    read({"--user=" + user, "--starttime=uts" + std::to_string(since)}, sink);
}

void Sacct::read_window(Window window, const SacctReader::Sink& sink,
                        const std::function<void(Time)>& on_progress) {
    Seconds length = k_longest_slice;
    for (Time from = window.from; from < window.to;) {
        const Time to = std::min(from + length, window.to);
        try {
            // sacct leaves out the steps that lie outside the slice.
            std::multimap<JobId, Record> cut;
            // A run comes with every slice that it touches, and is taken from the one in which it starts.
            read({"--starttime=uts" + std::to_string(from), "--endtime=uts" + std::to_string(to),
                  "--state=RUNNING"},
                 [&](Record record) {
                     const SlurmView& view = record.slurm.value();
                     if ((view.start < from && from != window.from) || view.start >= to) {
                         return;
                     }
                     if (view.steps && (view.start < from || view.end > to)) {
                         cut.emplace(record.job.id, std::move(record));
                     } else {
                         sink(std::move(record));
                     }
                 });
            give_with_all_steps(std::move(cut), sink);
        } catch (const SourceError& error) {
            if (!asks_for_less(error) || to - from <= k_shortest_slice) {
                throw;
            }
            length = (to - from) / 2;
            continue;
        }
        from = to;
        on_progress(to);
    }
}

void Sacct::read_jobs(const std::vector<JobId>& ids, const SacctReader::Sink& sink) {
    std::vector<std::string> batch;
    for (size_t i = 0; i < ids.size(); ++i) {
        batch.push_back(std::to_string(ids[i]));
        if (batch.size() == k_ids_a_call || i + 1 == ids.size()) {
            read({"--jobs=" + join(std::exchange(batch, {}), ",")}, sink);
        }
    }
}

}  // namespace gpu_report
