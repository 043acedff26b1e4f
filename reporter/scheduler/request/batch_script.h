// The #SBATCH lines of a job script, as sbatch reads them.
#pragma once

#include "reporter/scheduler/request/sbatch_options.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Without the harmless ones, but for --output and --error if `with_files`. Warns of each line that sbatch
// ignores, and throws InputError for a script that it refuses.
SbatchOptions read_batch_script(std::string_view script, const std::string& name, Warnings& warnings,
                                bool with_files = false);

}  // namespace gpu_report
