// When nodes were down, in STATE/sync/CLUSTER.down-YEAR.tsv.
#pragma once

#include "reporter/model/down_time.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// Of the years that the window touches. Throws SourceError if a file cannot be read.
DownTime read_down_time(const std::string& state_dir, const std::string& cluster, Window window);

// It replaces what is stored of its known times. The caller holds sync's lock.
void save_down_time(const StateDirectory& state, const std::string& cluster, const DownTime& down);

}  // namespace gpu_report
