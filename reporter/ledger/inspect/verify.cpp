#include "reporter/ledger/inspect/verify.h"

#include <algorithm>
#include <numeric>

#include "reporter/ledger/index/checksum.h"
#include "reporter/ledger/index/record_codec.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

// Lines that arrive between two readings make a difference too, but it does not last.
constexpr int k_comparisons = 3;

using Digests = std::map<JobId, uint64_t>;

// The same whatever their order, and however often one is repeated.
uint64_t digest_of(const std::vector<Record>& records) {
    RecordEncoder encoder(nullptr);
    std::vector<uint64_t> checksums;
    std::string bytes;
    for (const Record& record : records) {
        bytes.clear();
        encoder.append_entry({&record, 1}, bytes);
        checksums.push_back(checksum_of(bytes.data(), bytes.size()));
    }
    checksums = distinct(std::move(checksums));
    return std::accumulate(checksums.begin(), checksums.end(), uint64_t{0});
}

uint64_t digest_of(const RowBatch& rows, const Dictionary& dictionary) {
    uint64_t sum = 0;
    // The index also has what the samplers have not yet delivered of a running job.
    std::set<JobId> running;
    for (const UsageRow& row : rows) {
        if (is_open(row.ending())) {
            running.insert(row.job);
        }
    }
    for (UsageRow row : rows) {
        if (row.has(UsageRow::measure) && running.contains(row.job)) {
            continue;
        }
        const Labels& labels = dictionary.labels().at(row.labels);
        uint64_t checksum = 0;
        for (const NameId name : {labels.cluster, labels.user, labels.group, labels.account, labels.partition,
                                  labels.qos, labels.state, labels.type, row.node}) {
            checksum = checksum_of(dictionary.name(name).data(), dictionary.name(name).size(), checksum);
        }
        for (size_t column = 0; column < k_column_count; ++column) {
            const double value = rows.columns.value(column, row).value_or(-1);
            checksum = checksum_of(&value, sizeof value, checksum);
        }
        row.labels = row.node = row.position = 0;
        sum += checksum_of(&row, sizeof row, checksum);
    }
    return sum;
}

std::vector<JobId> all_ids_in(uint32_t segment) {
    std::vector<JobId> ids(k_segment_ids);
    std::iota(ids.begin(), ids.end(), segment * k_segment_ids);
    return ids;
}

std::vector<JobId> differing(std::span<const JobId> ids, Ledger& files, Ledger& indexed,
                             const RecordSink& on_indexed) {
    Digests digests;
    files.read_records(
        ids, [&](JobId id, const std::vector<Record>& records) { digests[id] += digest_of(records); });
    indexed.read_records(ids, [&](JobId id, std::vector<Record>& records) {
        digests[id] -= digest_of(records);
        on_indexed(id, records);
    });
    std::vector<JobId> found;
    for (const auto& [id, difference] : digests) {
        if (difference != 0) {
            found.push_back(id);
        }
    }
    return found;
}

Message listed_jobs(std::span<const JobId> ids) {
    constexpr size_t k_most_named = 8;
    std::vector<Message> names;
    for (const JobId id : ids.first(std::min(ids.size(), k_most_named))) {
        names.push_back(id == 0 ? "nodes_and_accounts"_msg : "job_with_id"_msg(id));
    }
    const Message named = joined(names, ", ");
    return ids.size() > names.size() ? "and_more"_msg(named, ids.size() - names.size()) : named;
}

// Why the index does not say what the files do. Empty if it does.
Message compare_with_index(Ledger& files, Ledger& indexed) {
    indexed.verify_index();
    std::set<uint32_t> segments = files.segments();
    segments.merge(indexed.segments());
    std::vector<JobId> ids;
    uint64_t rows_difference = 0;
    const std::vector<uint32_t> numbers(segments.begin(), segments.end());
    make_in_order(numbers.size(), k_lanes, [&](size_t i, size_t) {
        Dictionary dictionary;
        RowTable table;
        uint64_t digest = 0;
        auto some =
            differing(all_ids_in(numbers[i]), files, indexed, [&](JobId, const std::vector<Record>& records) {
                table.clear();
                append_rows(merge_records(records), dictionary, table);
                digest += digest_of(table.batch(), dictionary);
            });
        return [&, digest, some = std::move(some)] {
            rows_difference += digest;
            ids.insert(ids.end(), some.begin(), some.end());
        };
    });
    indexed.scan({.cpu_jobs_too = true},
                 [&](const RowBatch& rows) { rows_difference -= digest_of(rows, indexed.dictionary()); });
    for (int round = 1; round < k_comparisons && !ids.empty(); ++round) {
        files.catch_up();
        indexed.catch_up();
        ids = differing(ids, files, indexed, [](JobId, const std::vector<Record>&) {});
    }
    return !ids.empty()           ? "index_has_other_records"_msg(listed_jobs(ids))
           : rows_difference != 0 ? "index_figures_do_not_follow"_msg
                                  : Message();
}

Verification verify_once(const std::string& state_dir) {
    const LedgerOptions options{.depth = ScanDepth::all_files};
    Ledger files(state_dir, false, options);
    Verification result;
    for (const auto& [path, month] : files.manifest().months) {
        result.records += static_cast<int64_t>(month.contents.records);
    }
    result.jobs = static_cast<int64_t>(files.unindexed_jobs());
    files.add_warnings(result.problems);
    // A line that is being written is no fault.
    result.problems.resize(result.problems.size() - (files.files().unfinished().empty() ? 0 : 1));
    std::ranges::transform(files.lost_times(), std::back_inserter(result.problems), &Gap::cause_with_writers);
    Message problem;
    try {
        Ledger indexed(state_dir, true, options);
        result.has_index = indexed.indexed_at() != 0;
        problem = result.has_index ? compare_with_index(files, indexed) : Message();
    } catch (const IndexOfAnotherRelease&) {
        result.has_index = false;
        result.has_index_of_another_release = true;
    } catch (const IndexUnusable& error) {
        result.has_index = true;
        problem = error.message();
    }
    if (!problem.empty()) {
        result.problems.push_back("index_is_wrong"_msg(problem, state_dir));
    }
    return result;
}

}  // namespace

Verification verify_ledger(const std::string& state_dir) {
    const auto published = [&] {
        return info_of(state_dir + "/index/manifest").value_or(FileInfo{}).changed_ns;
    };
    const int64_t before = published();
    const Verification result = verify_once(state_dir);
    // What a writer was changing at that moment is no fault either.
    return result.problems.empty() || published() == before ? result : verify_once(state_dir);
}

}  // namespace gpu_report
