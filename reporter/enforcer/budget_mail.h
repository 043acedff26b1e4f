// Tells the holders of budgets when they pass the config's thresholds.
#pragma once

#include "reporter/config/settings.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Each threshold is mailed once for a budget and its period. A failure is a warning, and is tried again.
void mail_about_budgets(const Settings& settings, Warnings& warnings);

}  // namespace gpu_report
