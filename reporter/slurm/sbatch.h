// What `sbatch --test-only` says of a script. Only the controller knows a site's job_submit rules.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace gpu_report {

// Its messages, for read_sbatch_answer(). Empty if it could not be asked. It submits nothing.
std::string ask_sbatch(const std::string& script, const std::vector<std::string>& options,
                       std::chrono::seconds limit);

}  // namespace gpu_report
