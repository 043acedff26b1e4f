#pragma once

#include "reporter/reports/report.h"

namespace gpu_report {

// From the flags. Throws InputError.
UsageFilter usage_filter(const ReportContext& context);

}  // namespace gpu_report
