#include "tests/unit/helpers.h"

#include <fstream>
#include <iostream>
#include <set>

#include "reporter/ledger/merge/merge.h"
#include "spank/base/file.h"
#include "spank/base/random_id.h"

namespace gpu_report::test {

std::string Chance::text(std::string_view alphabet, int max_length) {
    std::string result(static_cast<size_t>(between(0, max_length)), ' ');
    for (char& c : result) {
        c = alphabet[m_engine() % alphabet.size()];
    }
    return result;
}

std::string Chance::mangle(std::string text) {
    for (int edits = between(1, 3); edits > 0 && !text.empty(); --edits) {
        const size_t at = m_engine() % text.size();
        text.replace(at, one_in(2) ? 1 : 0,
                     one_in(3) ? ""
                               : std::string(1, one_in(4) ? static_cast<char>(m_engine())
                                                          : text[m_engine() % text.size()]));
    }
    return text;
}

TemporaryDirectory::TemporaryDirectory()
    : m_path(std::filesystem::temp_directory_path() / ("gpu-report-unit-" + random_id())) {
    std::filesystem::create_directory(m_path);
}

TemporaryDirectory::~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(m_path, ignored);
}

std::string TemporaryDirectory::write(const std::string& below, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(path(below)).parent_path());
    std::ofstream(path(below), std::ios::binary) << text;
    return path(below);
}

std::optional<std::string> public_data(const std::string& name) {
    auto text = read_file(PUBLIC_DATA "/" + name);
    if (!text) {
        std::cout << "SKIPPED: " << name << " is not in ../shared/public-data\n";
    }
    return text;
}

std::string english_of(const std::vector<Message>& messages) {
    return joined(messages, "\n").english();
}

Record start_record(JobId job, const std::string& node, Time time, const std::vector<int>& indices,
                    const std::string& job_nodes) {
    Record record;
    record.id = random_id();
    record.time = time;
    record.job.cluster = "test";
    record.job.id = job;
    record.job.user = "alice";
    record.job.restart = 0;
    record.node = node;
    record.job_nodes = job_nodes.empty() ? node : job_nodes;
    for (const int index : indices) {
        record.gpus.push_back({index, "a100", {}, {}});
    }
    return record;
}

Record end_record(const Record& start, Time time) {
    Record record = start;
    record.id = random_id();
    record.kind = RecordKind::end;
    record.start = start.time;
    record.time = time;
    return record;
}

Record run_record(JobId job, Time start, Time end, double gpus, const std::string& nodes,
                  const std::string& state) {
    Record record;
    record.id = random_id();
    record.kind = RecordKind::run;
    record.source = end < 0 ? RecordSource::controller : RecordSource::sacct;
    record.time = std::max(start, end);
    record.job = start_record(job, "", 0, {}).job;
    record.job.restart.reset();
    SlurmView& view = record.slurm.emplace();
    view.start = start;
    (end < 0 ? view.seen : view.end) = record.time;
    view.state = end < 0 ? "RUNNING" : state;
    view.nodes = nodes;
    view.cpus = 8;
    if (gpus > 0) {
        view.gpus = {{"a100", gpus}};
    }
    return record;
}

void Records::scan(const RowSelection& /*selection*/, const RowSink& sink) {
    RowTable table;
    std::vector<JobId> ids;
    std::ranges::transform(m_records, std::back_inserter(ids),
                           [](const Record& record) { return record.job.id; });
    read_runs(distinct(std::move(ids)),
              [&](const std::vector<Run>& runs) { append_rows(runs, m_dictionary, table); });
    for (const UsageRow& row : table.rows) {
        m_first_start = std::min<Time>(m_first_start.value_or(row.start), row.start);
    }
    sink(table.batch());
}

void Records::read_records(std::span<const JobId> ids, const RecordSink& sink) {
    std::map<JobId, std::vector<Record>> by_job;
    for (const Record& record : m_records) {
        if (std::ranges::binary_search(ids, record.job.id)) {
            by_job[record.job.id].push_back(record);
        }
    }
    for (auto& [id, records] : by_job) {
        sink(id, records);
    }
}

std::vector<JobId> Records::members_of(JobId parent) {
    std::set<JobId> ids;
    for (const Record& record : m_records) {
        if (const auto member = record.job.array ? record.job.array : record.job.het;
            member && member->parent == parent) {
            ids.insert(record.job.id);
        }
    }
    return {ids.begin(), ids.end()};
}

std::vector<std::string> Records::nodes_with(const std::string& uuid) {
    std::vector<std::string> nodes;
    for (const Record& record : m_records) {
        if (std::ranges::any_of(record.gpus,
                                [&](const HeldGpu& gpu) { return equals_ignoring_case(gpu.uuid, uuid); })) {
            nodes.push_back(record.node);
        }
    }
    return distinct(std::move(nodes));
}

}  // namespace gpu_report::test
