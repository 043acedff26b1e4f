#pragma once

#include "reporter/config/settings.h"
#include "reporter/model/run.h"

namespace gpu_report {

// As ReportContext::ask_sacct. `clusters` are those that the question names.
std::vector<Run> runs_from_sacct(const std::vector<JobInfo>& jobs, const std::string& user,
                                 const std::vector<std::string>& clusters, const Settings& settings);

}  // namespace gpu_report
