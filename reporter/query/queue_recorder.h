// Notes, at each sync, what the ledger's jobs do not tell: the demand, and a sample of our forecasts.
#pragma once

#include "reporter/config/settings.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Of the local cluster. A failure is a warning.
void record_queue(const Settings& settings, Warnings& warnings);

}  // namespace gpu_report
