// Where jobs write their output.
#pragma once

#include <map>

#include "reporter/slurm/client.h"

namespace gpu_report {

struct OutputFiles {
    std::string directory;                   // in which the job ran
    std::vector<std::string> patterns = {};  // that Slurm knows of
    std::string submit_line = {};            // where it knows of none
};

// By id and start. The controller is asked, and then slurmdbd for the jobs that it has forgotten. What
// neither tells is left out.
std::map<std::pair<JobId, Time>, OutputFiles> ask_output_files(SlurmClient& slurm,
                                                               const std::vector<JobId>& ids);

// With sbatch's replacements, as they are made for the batch script.
std::string expand_output_pattern(std::string_view pattern, const JobInfo& job,
                                  const std::string& first_node);

}  // namespace gpu_report
