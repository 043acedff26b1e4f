#pragma once

#include <string>

#include "spank/options.h"
#include "spank/record/record.h"

namespace gpu_report::spank {

// Each returns within two seconds, with a problem for slurmd's log or an empty string.

// In a prolog or epilog: puts a start or an end in the spool, and sees that a worker runs.
std::string record_job(RecordKind kind, const Options& options);

// At slurmd's start: resumes the delivery of whatever is left.
std::string wake_worker(const Options& options);

}  // namespace gpu_report::spank
