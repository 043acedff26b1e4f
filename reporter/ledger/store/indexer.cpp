#include "reporter/ledger/store/indexer.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "reporter/ledger/index/segment_builder.h"
#include "reporter/ledger/index/segment_writer.h"
#include "reporter/ledger/merge/merge.h"
#include "reporter/util/file_system.h"
#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

// Each sync writes the recent segment anew, so these bound its work.
constexpr uint64_t k_most_finished_recent_jobs = 4096;
constexpr size_t k_most_open_recent_jobs = 100'000;
// Each holds a segment in memory.
constexpr size_t k_building_threads = 2;

// A file that is read again repeats its records. The last of each stays, since order settles ties among the
// site's records.
void drop_repeats(std::vector<Record>& records) {
    const auto hash = [](const Record* record) {
        return std::hash<std::string>{}(subject_of(*record)) + static_cast<size_t>(record->time);
    };
    const auto equal = [](const Record* a, const Record* b) { return *a == *b; };
    std::unordered_set<const Record*, decltype(hash), decltype(equal)> later;
    std::vector<size_t> repeats;
    for (size_t i = records.size(); i-- > 0;) {
        // Nearly every job has so few that hashing them would cost more.
        const bool is_repeat = records.size() <= 8
                                   ? std::find(records.begin() + static_cast<ptrdiff_t>(i) + 1, records.end(),
                                               records[i]) != records.end()
                                   : !later.insert(&records[i]).second;
        if (is_repeat) {
            repeats.push_back(i);
        }
    }
    const Record* const first = records.data();
    std::erase_if(records, [&](const Record& record) {
        return std::ranges::binary_search(repeats, static_cast<size_t>(&record - first), std::greater{});
    });
}

bool has_open_run(const std::vector<Run>& runs) {
    return std::ranges::any_of(runs, is_open, &Run::ending);
}

class Indexer {
public:
    Indexer(const StateDirectory& directory, Index& index, const UnindexedRecords& records)
        : m_directory(directory),
          m_index(index),
          m_manifest(index.manifest),
          m_records(records),
          m_recent(index.recent_ids()),
          m_replaced(m_manifest.replaced) {
        for (const SegmentInfo& info : m_manifest.segments) {
            m_segments[info.number] = info;
        }
    }

    void add_to_recent() {
        std::vector<JobId> ids;
        for (const uint32_t segment : m_records.segments()) {
            std::ranges::copy(m_records.ids_in(segment), std::back_inserter(ids));
        }
        const std::vector<IndexedJob> indexed = m_index.fetch(ids);
        for (size_t i = 0; i < ids.size(); ++i) {
            if (!indexed[i].records.empty() && indexed[i].segment != k_recent_segment) {
                m_replaced.push_back(ids[i]);
            }
        }
        m_recent.insert(m_recent.end(), ids.begin(), ids.end());
    }

    void move_finished_jobs(int zstd_level) {
        std::set<uint32_t> numbers = m_records.segments();
        const std::set<JobId> open = open_recent_jobs();
        for (const JobId id : m_recent) {
            if (id != 0 && !open.contains(id)) {
                numbers.insert(id / k_segment_ids);
            }
        }
        const auto is_rebuilt = [&](JobId id) { return numbers.contains(id / k_segment_ids); };
        std::ranges::remove_copy_if(m_recent, std::back_inserter(m_staying), is_rebuilt);
        std::erase_if(m_replaced, is_rebuilt);
        std::erase_if(m_segments, [&](const auto& entry) { return numbers.contains(entry.first); });

        SegmentWriter writer(m_directory);
        const std::vector<uint32_t> list(numbers.begin(), numbers.end());
        for_each_in_parallel(list.size(), k_building_threads,
                             [&](size_t i) { rebuild(list[i], zstd_level, writer); });
        take_in_small_files(writer);
        keep(writer.finish());
        m_recent = std::move(m_staying);
    }

    void finish(std::vector<Record> live_measures) {
        const auto job_of = [](const Record& record) { return record.job.id; };
        std::ranges::stable_sort(live_measures, {}, job_of);
        SegmentBuilder builder(k_recent_segment, nullptr);
        uint64_t finished = 0;
        m_records.read_with(
            m_index, distinct(std::move(m_recent)), [&](JobId id, std::vector<Record>& records) {
                drop_repeats(records);
                const std::vector<Run> runs = merge_records(records);
                const size_t recorded = records.size();
                std::move(std::ranges::lower_bound(live_measures, id, {}, job_of),
                          std::ranges::upper_bound(live_measures, id, {}, job_of),
                          std::back_inserter(records));
                const std::vector<Run> live = records.size() > recorded ? merge_records(records) : runs;
                records.resize(recorded);
                finished += id == 0 || has_open_run(runs) ? 0 : 1;
                builder.add(records, runs, live);
            });
        m_segments.erase(k_recent_segment);
        if (!builder.empty()) {
            SegmentWriter writer(m_directory);
            writer.add(builder.finish(m_manifest.dictionary, m_mutex));
            keep(writer.finish());
        }
        if (const DeviceTable& devices = m_index.devices(); devices.has_grown()) {
            m_manifest.head.devices = store_blob(m_directory, devices.bytes());
        }
        m_manifest.head.finished_recent_jobs = finished;
        m_manifest.replaced = distinct(std::move(m_replaced));
        m_manifest.segments.clear();
        for (const auto& [number, info] : m_segments) {
            m_manifest.segments.push_back(info);
        }
    }

private:
    std::set<JobId> open_recent_jobs() {
        std::set<JobId> open;
        m_index.scan({.cpu_jobs_too = true, .open_only = true}, {}, {[](JobId) { return false; }, {}}, 1,
                     [&](size_t, const RowBatch& rows) {
                         for (const UsageRow& row : rows) {
                             if (is_open(row.ending())) {
                                 open.insert(row.job);
                             }
                         }
                     });
        return open;
    }

    std::vector<JobId> ids_in(uint32_t number) const {
        if (m_index.find_segment(number) != nullptr) {
            std::vector<JobId> all(k_segment_ids);
            std::iota(all.begin(), all.end(), number * k_segment_ids);
            return all;
        }
        std::vector<JobId> ids = m_records.ids_in(number);
        std::ranges::copy_if(m_recent, std::back_inserter(ids),
                             [&](JobId id) { return id / k_segment_ids == number; });
        return distinct(std::move(ids));
    }

    bool stays_recent(JobId id) {
        const std::lock_guard lock(m_mutex);
        return (id == 0 || m_staying.size() < k_most_open_recent_jobs) && m_staying.emplace_back(id) == id;
    }

    void rebuild(uint32_t number, int zstd_level, SegmentWriter& writer) {
        SegmentBuilder builder(number, &m_index.devices(), zstd_level);
        m_records.read_with(m_index, ids_in(number), [&](JobId id, std::vector<Record>& records) {
            drop_repeats(records);
            const std::vector<Run> runs = merge_records(records);
            if ((id != 0 && !has_open_run(runs)) || !stays_recent(id)) {
                builder.add(records, runs, runs);
            }
        });
        if (!builder.empty()) {
            SegmentBytes segment = builder.finish(m_manifest.dictionary, m_mutex);
            const std::lock_guard lock(m_mutex);
            writer.add(std::move(segment));
        }
    }

    // Files double in size as they age, so there are few of them, and each byte is copied only a few times.
    void take_in_small_files(SegmentWriter& writer) {
        struct File {
            uint64_t live_bytes = 0;
            std::vector<SegmentInfo> segments;
        };
        std::map<uint64_t, File> by_id;
        for (const auto& [number, info] : m_segments) {
            if (number != k_recent_segment) {
                by_id[info.file].live_bytes += info.size();
                by_id[info.file].segments.push_back(info);
            }
        }
        std::vector<std::pair<uint64_t, File>> files(by_id.begin(), by_id.end());
        std::ranges::sort(files, {}, [](const auto& file) { return file.second.live_bytes; });
        for (const auto& [id, file] : files) {
            const bool is_small = file.live_bytes <= writer.size() &&
                                  file.segments.size() < SegmentWriter::k_segments_a_file / 2;
            if (is_small || file.live_bytes < m_index.size_of(id) / 5 * 4) {
                std::ranges::for_each(file.segments,
                                      [&](const SegmentInfo& info) { writer.add(m_index.read(info)); });
            }
        }
    }

    void keep(const std::vector<SegmentInfo>& written) {
        for (const SegmentInfo& info : written) {
            m_segments[info.number] = info;
        }
    }

    const StateDirectory& m_directory;
    Index& m_index;
    Manifest& m_manifest;
    const UnindexedRecords& m_records;
    std::vector<JobId> m_recent;
    std::vector<JobId> m_replaced;
    std::vector<JobId> m_staying;  // in the recent segment, when the others move out
    std::map<uint32_t, SegmentInfo> m_segments;
    std::mutex m_mutex;
};

}  // namespace

void write_segments(const StateDirectory& directory, Index& index, const UnindexedRecords& records,
                    std::vector<Record> live_measures, bool tidy) {
    const uint64_t finished = index.manifest.head.finished_recent_jobs;
    if (records.empty() && live_measures.empty() && (!tidy || finished == 0)) {
        return;
    }
    Indexer indexer(directory, index, records);
    if (tidy || finished + records.job_count() > k_most_finished_recent_jobs) {
        indexer.move_finished_jobs(tidy ? 9 : 1);
    } else {
        indexer.add_to_recent();
    }
    indexer.finish(std::move(live_measures));
}

void remove_retired_files(const StateDirectory& directory, const Manifest& manifest, Seconds grace) {
    std::set<std::string> in_use;
    for (const uint64_t file : manifest.files()) {
        in_use.insert(index_file_name(file));
    }
    for (const std::string& name : list_directory(directory.fd(), directory.path())) {
        // The first release named its files jobs-.
        const bool is_ours =
            name.starts_with("data-") || name.starts_with("jobs-") || name.starts_with("unfinished-");
        const auto info = is_ours && !in_use.contains(name) ? info_of(directory.fd(), name) : std::nullopt;
        if (info && (grace == 0 || info->modified() < current_time() - grace)) {
            remove_file(directory.fd(), name);
        }
    }
}

}  // namespace gpu_report
