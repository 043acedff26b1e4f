// A segment holds some jobs three times: as rows, which reports add up, as runs, which they list, and as the
// records that those came from.
#pragma once

#include <array>
#include <string>

#include "reporter/ledger/index/blob.h"
#include "reporter/model/history.h"
#include "reporter/model/usage_row.h"

namespace gpu_report {

// A segment of finished jobs covers this many ids. Ids rise with time, so new jobs touch only the last few.
constexpr uint32_t k_segment_ids = 1U << 16U;
// The number of the one segment that holds the jobs which still run or have changed lately, whatever their
// ids.
constexpr uint32_t k_recent_segment = UINT32_MAX;

// How to read a blob of rows, which are followed by each column that has a value for one of them.
struct RowLayout {
    uint32_t rows = 0;
    uint32_t columns = 0;  // a bit for each

    RowBatch batch_in(std::string_view bytes) const;
};

// Rows of one user that are near each other in time, or all those of some users who have few. Its offset
// counts from the segment's body.
struct RowBlock {
    Blob blob;
    RowLayout layout;
    uint32_t first_start = UINT32_MAX;
    uint32_t last_end = 0;
    NameId first_user = 0;
    NameId last_user = 0;
    // A bit for each of MeasureRows. A segment with many measures has its rows up to three times.
    uint16_t serves = 0;
    uint16_t has_gpu_jobs = 0;
    uint32_t has_open_runs = 0;
    std::array<double, static_cast<size_t>(RunSize::count)> largest = {};  // of one run

    static uint16_t bit_of(MeasureRows measures) {
        return static_cast<uint16_t>(1U << static_cast<unsigned>(measures));
    }
};

// A zstd frame of entries, whose base is `first`. Its offset counts from the segment's body.
struct RecordBlock {
    Blob blob;
    JobId first = 0;
    JobId last = 0;
};

// A task of an array, or a part of a heterogeneous job.
struct Member {
    JobId parent = 0;
    JobId job = 0;

    auto operator<=>(const Member&) const = default;  // NOLINT(modernize-use-nullptr)
};

// What the manifest keeps, so that most segments need not be read.
struct SegmentInfo {
    // Within a file, the like parts of all segments lie side by side, so that one call reads them.
    enum Part { row_blocks, run_blocks, record_blocks, sums, monthly_sums, members, names, part_count };

    uint64_t file = 0;
    Blob body;
    std::array<Blob, part_count> parts;
    RowLayout sums_layout;     // with no rows, it has no sums
    RowLayout monthly_layout;  // likewise
    uint32_t number = 0;
    uint32_t first_start = UINT32_MAX;
    uint32_t last_end = 0;
    JobId first_parent = UINT32_MAX;
    JobId last_parent = 0;
    uint32_t has_open_runs = 0;

    Window time() const { return {first_start, std::min(Time{last_end} + 1, k_max_time)}; }
    uint64_t size() const;
};

// A segment that is not in a file yet.
struct SegmentBytes {
    SegmentInfo info;
    std::string body;
    std::array<std::string, SegmentInfo::part_count> parts;
};

}  // namespace gpu_report
