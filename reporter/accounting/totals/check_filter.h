#pragma once

#include "reporter/accounting/totals/usage_values.h"

namespace gpu_report {

// Throws InputError for a name that the history has never seen. Call it after a scan.
void check_filter(const UsageFilter& filter, const History& history, const UsageContext& context);

}  // namespace gpu_report
