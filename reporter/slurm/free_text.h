#pragma once

#include <string>
#include <string_view>

#include "reporter/slurm/client.h"

namespace gpu_report {

// A request's output without job names, commands, comments and paths. Every figure reads the same from it.
std::string without_free_text(const SlurmRequest& request, std::string_view output, const std::string& token);

}  // namespace gpu_report
