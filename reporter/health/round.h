#pragma once

#include <optional>
#include <string>

#include "reporter/config/settings.h"
#include "reporter/health/logbook.h"
#include "reporter/health/report.h"

namespace gpu_report {

// Checks the config's nodes over ssh or, given this node's name, only this one. Then it drains, mails and
// logs. Throws SourceError if Slurm cannot be asked, and InputError if no node is selected.
CheckReport check_round(const Settings& settings, const std::optional<std::string>& this_node,
                        const Logbook& log);

}  // namespace gpu_report
