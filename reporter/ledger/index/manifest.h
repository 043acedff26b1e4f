#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reporter/ledger/index/segment.h"

namespace gpu_report {

// What one writer has put into one month. Its later records cannot make up for lost ones.
struct WriterTally {
    uint64_t records = 0;
    uint64_t known_records = 0;  // those that are no later than the latest that the log of months has
    Time latest = 0;
    Time from = k_max_time;  // of its jobs

    void add(const WriterTally& more);
    bool operator==(const WriterTally&) const = default;
};

// How far one ledger file has been read, and how to tell that it has only grown since.
struct FileProgress {
    uint64_t consumed = 0;  // of its text
    uint64_t size = 0;      // the same, unless the file is compressed
    uint64_t lines = 0;
    uint64_t checksum = 0;   // the sum of those of its lines
    uint64_t last_line = 0;  // where that begins
    uint64_t last_checksum = 0;
    uint64_t inode = 0;
    int64_t modified_ns = 0;
    int64_t changed_ns = 0;
    uint32_t is_damaged = 0;  // it could not be decompressed to its end
    uint32_t is_masked = 0;   // it has records that the index holds without their owner
    WriterTally tally;

    bool operator==(const FileProgress&) const = default;
};

// The files of one CLUSTER/YYYY-MM directory, by name.
using MonthFiles = std::map<std::string, FileProgress>;

std::string to_bytes(const MonthFiles& files);
MonthFiles month_files_from(std::string_view bytes);

// The records in one such directory.
struct MonthContents {
    uint64_t records = 0;
    Time from = k_max_time;  // of their jobs
    Time to = 0;
    // The earliest time at which one of them was due to be written. A job's end is due later than its start.
    Time first_due = k_max_time;

    Time watched_from = k_max_time;  // the first sign of the plugin or of sync
    Window imported{k_max_time, 0};  // the time of the jobs that imports added

    void add(const Record& record, bool is_imported);
    void add(const MonthContents& other);
};

// A blob that has an index file to itself, since it is large and seldom changes or is needed.
struct StoredBlob {
    uint64_t file = 0;  // 0 if there is none
    Blob blob;
};

struct MonthInfo {
    int64_t modified_ns = 0;
    MonthContents contents;
    StoredBlob files;
    uint32_t file_count = 0;
    uint32_t unsealed_files = 0;
    uint64_t damaged_lines = 0;
    uint32_t has_unreadable_files = 0;
    uint32_t has_masked_files = 0;
};

// Ledger lines that hold no record.
struct Damage {
    uint64_t lines = 0;
    std::vector<std::string> examples;

    void add(const Damage& other);
    void add(const std::string& path, uint64_t line, std::string_view problem);
};

// The root of the index: what it covers, and which files hold it. An empty one covers nothing.
struct Manifest {
    struct Head {
        Time built_at = 0;
        Time verified_at = 0;
        Time pruned_before = 0;
        uint64_t has_incomplete_months = 0;
        uint64_t finished_recent_jobs = 0;
        StoredBlob devices;
    };

    Manifest() = default;
    // Throws IndexUnusable.
    explicit Manifest(const RootedFile& file);
    void save(const StateDirectory& index) const;

    // The ids of the index files that it names.
    std::vector<uint64_t> files() const;

    Head head;
    Dictionary dictionary;
    std::vector<SegmentInfo> segments;  // by number, so the recent one is last
    std::vector<JobId> replaced;        // in the recent segment, which outranks what another has of them
    std::map<std::string, MonthInfo> months;  // by "CLUSTER/YYYY-MM"
    Damage damage;
};

}  // namespace gpu_report
