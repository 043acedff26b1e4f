#pragma once

#include "reporter/reports/report.h"

namespace gpu_report {

// From the flags. Throws InputError.
UsageFilter usage_filter(const ReportContext& context);

// Those of --by, each once.
std::vector<UsageKey> keys_in(const Options& options);

}  // namespace gpu_report
