#pragma once

#include "spank/spool/spool.h"

namespace gpu_report::spank {

// Keeps dcgm-exporter's job-mapping directory, if job_map_dir= names one: a file for each GPU, under the
// exporter's number for it, with the id of each job on it. A failure is logged, and costs no record.
void update_job_map(const Spool& spool, const std::string& node, const Options& options);

}  // namespace gpu_report::spank
