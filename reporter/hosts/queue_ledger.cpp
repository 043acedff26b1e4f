#include "reporter/hosts/queue_ledger.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <future>
#include <iterator>
#include <set>
#include <string>
#include <utility>

#include "reporter/hosts/host_list.h"
#include "reporter/hosts/queue.h"
#include "reporter/ledger/store/layout.h"
#include "reporter/ledger/store/ledger.h"
#include "reporter/ledger/writers/ledger_writer.h"
#include "reporter/ledger/writers/rewrite.h"
#include "reporter/util/path.h"
#include "spank/base/random_id.h"
#include "spank/base/text.h"
#include "spank/record/gres.h"

namespace gpu_report {
namespace {

void put_under(const std::string& alias, Record& record) {
    record.job.cluster = record.node = record.job_nodes = record.slurm.value().nodes = alias;
}

void add_records(const SshHost& host, const QueueStatus& status, const QueueJob& job,
                 std::vector<Record>& records) {
    constexpr std::array k_states = {"PENDING", "RUNNING", "COMPLETED", "FAILED", "CANCELLED", "NODE_FAIL"};
    Record record;
    record.source = RecordSource::queue;
    record.job.id = job.id;
    record.job.user = status.user;
    record.job.name = job.title();
    record.job.restart = 0;
    record.gpus = job.gpus;
    SlurmView& view = record.slurm.emplace();
    view.start = record.time = job.start.value();
    view.set_queue_times(job.submitted, std::nullopt);
    put_under(host.alias, record);
    view.state = k_states.at(static_cast<size_t>(job.state));
    for (const HeldGpu& gpu : job.gpus) {
        add_amount(view.gpus, gpu.type, 1);
    }
    if (job.end) {
        record.kind = RecordKind::end;
        record.start = view.start;
        view.end = record.time = std::max(*job.end, view.start);
        record.estimated = job.state == QueueJob::State::lost;
    } else {
        // To the day, or each look would add a line.
        view.seen = std::max(view.start, status.now / k_day * k_day);
    }
    record.id = random_id();
    records.push_back(std::move(record));
}

bool is_on_same_gpus(const Record& a, const Record& b) {
    return a.source == RecordSource::queue && b.source == RecordSource::queue &&
           std::ranges::any_of(a.gpus, [&](const HeldGpu& gpu) {
               return std::ranges::count(b.gpus, gpu.uuid, &HeldGpu::uuid) > 0;
           });
}

// Returns the other aliases under which the ledger has these very jobs. A job stays under one that is still
// in the list, which then has one server twice.
std::set<std::string> former_aliases(std::vector<Record>& records, const std::vector<SshHost>& hosts,
                                     Ledger& ledger) {
    std::vector<JobId> ids;
    std::ranges::transform(records, std::back_inserter(ids),
                           [](const Record& record) { return record.job.id; });
    auto known = ledger.records_by_job(std::move(ids));
    std::set<std::string> aliases;
    for (Record& record : records) {
        const std::string alias = record.job.cluster;
        for (const Record& other : known[record.job.id]) {
            if (other.job.cluster == alias || !is_on_same_gpus(record, other) || !other.slurm ||
                other.slurm->start != record.slurm.value().start || other.job.user != record.job.user) {
                continue;
            }
            if (std::ranges::count(hosts, other.job.cluster, &SshHost::alias) > 0) {
                put_under(other.job.cluster, record);
            } else {
                aliases.insert(other.job.cluster);
            }
        }
    }
    return aliases;
}

// Also those of its jobs that the server no longer lists. They are copied before they are taken out, so after
// a crash the next look finds the former alias again.
void move_jobs(LedgerWriter& writer, const std::set<std::string>& aliases, const std::string& new_alias) {
    FileList files = list_ledger_files(writer.state_dir());
    std::erase_if(files, [&](const auto& month) {
        // On Windows, names that differ only in case share a directory.
        return std::ranges::none_of(aliases, [&](const std::string& alias) {
            return equals_ignoring_case(file_name_for(alias), cluster_in(month.first));
        });
    });
    std::vector<Record> moved;
    const Editor editor{[&](const std::string&, Record& record) {
        if (record.source != RecordSource::queue || !record.slurm || !aliases.contains(record.job.cluster)) {
            return Edit::keep;
        }
        put_under(new_alias, moved.emplace_back(record));
        return Edit::drop;
    }};
    const EditPlan plan = plan_edits(writer.state_dir(), files, editor);
    plan.refuse_links(writer.state_dir());
    writer.append(std::exchange(moved, {}));
    rewrite_files(writer.state(), plan.files, editor);
    writer.rebuild_index(nullptr);
}

void write(const Settings& settings, std::vector<Record> records, Warnings& warnings) {
    if (records.empty()) {
        return;
    }
    try {
        const std::string directory = queue_state_dir(settings);
        std::filesystem::create_directories(as_path(directory));
        LedgerWriter writer(directory, "queue");
        const std::string alias = records.front().job.cluster;
        std::set<std::string> former;
        writer.with_ledger(
            [&](Ledger& ledger) { former = former_aliases(records, load_hosts(settings), ledger); });
        if (!former.empty()) {
            move_jobs(writer, former, alias);
        }
        writer.with_ledger([&](Ledger& ledger) {
            RecordCounts counts;
            writer.add_new_records(records, ledger, counts);
            if (ledger.is_slow()) {
                ledger.update_index(false);
            }
        });
    } catch (const std::runtime_error& error) {
        warnings.push_back("queue_latest_jobs_not_counted"_msg(message_of(error)));
    }
}

std::vector<Record> records_of(const SshHost& host, const QueueStatus& status) {
    std::vector<Record> records;
    for (const QueueJob& job : status.jobs) {
        if (job.start && !job.gpus.empty() && !status.user.empty()) {
            add_records(host, status, job, records);
        }
    }
    return records;
}

}  // namespace

void record_queue(const Settings& settings, const SshHost& host, const QueueStatus& status,
                  Warnings& warnings) {
    write(settings, records_of(host, status), warnings);
}

void record_queues(const Settings& settings, const std::vector<SshHost>& hosts, Warnings& warnings) {
    // An answer from the ledger is instant, so a silent server is not waited for even if it is the only one.
    SharedDeadline shared_deadline(settings.host_rules.patience);
    shared_deadline.note_answer();
    std::vector<std::future<std::vector<Record>>> answers;
    for (const SshHost& host : hosts) {
        if (!host.queue_dir.empty()) {
            answers.push_back(std::async(std::launch::async, [&] {
                return records_of(host, HostQueue(host, settings.host_rules, &shared_deadline).status());
            }));
        }
    }
    for (auto& answer : answers) {
        try {
            write(settings, answer.get(), warnings);
        } catch (const std::runtime_error& error) {
            warnings.push_back("queue_latest_jobs_not_counted_2"_msg(message_of(error)));
        }
    }
}

}  // namespace gpu_report
