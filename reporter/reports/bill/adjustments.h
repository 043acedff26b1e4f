// What has changed in the closed periods since they were billed.
#pragma once

#include <vector>

#include "reporter/model/bill.h"
#include "reporter/model/history.h"
#include "reporter/reports/totals/usage_values.h"

namespace gpu_report {

// A line for each account and closed period whose amount is now another than all bills have charged for it.
std::vector<BillLine> find_adjustments(History& history, const std::vector<Bill>& closed,
                                       const TimeZone& zone, const UsageContext& context, Warnings& warnings);

}  // namespace gpu_report
