#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "reporter/ledger/index/device_table.h"
#include "reporter/ledger/index/held_entries.h"
#include "reporter/ledger/index/manifest.h"
#include "reporter/model/history.h"

namespace gpu_report {

// The encoded records of one job, and the number of the segment that has them.
struct IndexedJob {
    std::string records;
    uint32_t segment = 0;
};

// Whether runs get their GPUs' types, UUIDs and bus ids from the table of devices.
enum class GpuNames { given, left_out };

// Reads the index that one manifest describes. Any call can throw IndexUnusable. Threads may call fetch(),
// read_runs() and devices() together.
class Index {
public:
    // It is empty if the state directory has none, or if `is_wanted` is false.
    Index(const std::string& state_dir, bool is_wanted);

    bool exists() const { return manifest.head.built_at != 0; }
    // When sync last found it up to date, or made it so.
    Time checked_at() const { return m_checked_at; }

    // The jobs whose rows are made anew by the caller, and so must be left out.
    struct Outdated {
        std::function<bool(JobId)> has_job;
        std::set<uint32_t> segments;  // those that hold one
    };

    // `users` are those that the selection wants, in ascending order, unless it wants all.
    void scan(const RowSelection& selection, std::span<const NameId> users, const Outdated& outdated,
              size_t most_lanes, const LaneSink& sink);

    // One for each of the ascending ids. Those that the index lacks have no records.
    std::vector<IndexedJob> fetch(std::span<const JobId> ids);
    // In ascending order, those of the ids that have any.
    void read_runs(std::span<const JobId> ids, GpuNames names, const RunSink& sink);
    // After this, read_runs() or fetch() needs none of the index's files for these ascending ids.
    void hold(SegmentInfo::Part part, std::span<const JobId> ids);

    std::vector<JobId> recent_ids();
    std::vector<JobId> members_of(JobId parent);
    // Ascending, and only of the segments that the window touches.
    std::vector<JobId> jobs_named(const std::function<bool(const std::string&)>& is_wanted, Window window);
    uint64_t size_of(uint64_t file) const;
    const SegmentInfo* find_segment(uint32_t number) const;

    DeviceTable& devices();
    std::string read(const StoredBlob& stored) const;
    SegmentBytes read(const SegmentInfo& info);

    // Checks all files, or only those that have changed since the manifest did.
    void verify(bool all_files);

    // Those that the manifest named when it was read or published.
    const std::vector<uint64_t>& published_files() const { return m_published_files; }
    // For the writer, after it has published a changed manifest.
    void reopen();

    Manifest manifest;

private:
    using Segments = std::vector<const SegmentInfo*>;
    using PartSink = std::function<void(const SegmentInfo&, std::string_view)>;

    BlobReader open(uint64_t file) const;
    const BlobReader& reader_of(uint64_t file);
    void read_parts(const Segments& segments, SegmentInfo::Part part, const PartSink& sink);
    using EntrySink = std::function<void(size_t place_of_id, std::string_view entry, uint32_t segment)>;
    void read_entries(const Segments& segments, SegmentInfo::Part part, std::span<const JobId> ids,
                      const EntrySink& sink);
    // Gives at most one for each id, in no order.
    void read_entries(SegmentInfo::Part part, std::span<const JobId> ids, const EntrySink& sink);
    // From what is held, which knows no segments. If that lacks some, all are given again from the files.
    void find_entries(SegmentInfo::Part part, std::span<const JobId> ids, const EntrySink& sink);

    std::string m_path;
    Fd m_directory;
    Time m_checked_at = 0;
    std::vector<uint64_t> m_published_files;
    std::mutex m_mutex;
    std::map<uint64_t, BlobReader> m_readers;
    std::unique_ptr<DeviceTable> m_devices;
    std::array<HeldEntries, SegmentInfo::part_count> m_held;
};

// Writes a blob, compressed, to an index file of its own.
StoredBlob store_blob(const StateDirectory& index, std::string_view bytes);

}  // namespace gpu_report
