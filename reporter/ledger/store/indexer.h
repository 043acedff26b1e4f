#pragma once

#include "reporter/ledger/index/index.h"
#include "reporter/ledger/store/unindexed_records.h"

namespace gpu_report {

// Writes the segments that the records change, and has the index's manifest name them. Publishing that is
// left to the caller. Finished jobs move out of the recent segment once they are many. With `tidy` all do,
// and are compressed harder. The `live_measures` of running jobs count in the rows, and are not kept as
// records.
void write_segments(const StateDirectory& directory, Index& index, const UnindexedRecords& records,
                    std::vector<Record> live_measures, bool tidy);

// Removes the files that the manifest has not named for `grace`. Queries on other hosts may still be using
// newer ones.
void remove_retired_files(const StateDirectory& directory, const Manifest& manifest, Seconds grace);

}  // namespace gpu_report
