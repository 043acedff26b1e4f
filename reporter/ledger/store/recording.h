// When each cluster was being recorded, as its records and the log of what was read from Slurm tell.
#pragma once

#include <string>
#include <vector>

#include "reporter/ledger/index/manifest.h"
#include "reporter/model/coverage.h"

namespace gpu_report {

// Adds the times that were never recorded, and those that sync has not read. `gaps` has the times that were
// pruned and lost.
void add_recording_gaps(const Manifest& present, const std::string& state_dir, std::vector<Gap>& gaps);

}  // namespace gpu_report
