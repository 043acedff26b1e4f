// What new evidence about jobs has changed in the closed periods since they were billed.
#pragma once

#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/bill_basis.h"
#include "reporter/model/history.h"

namespace gpu_report {

// A line for each account and closed period that it changes. The history must have all jobs.
Adjustments find_adjustments(History& history, const std::vector<ClosedPeriod>& closed, const TimeZone& zone,
                             const UsageContext& context, Warnings& warnings);

// `detail` follows the two amounts.
BillLine adjustment_line(const std::string& period, const BillBasis::Line& of, Cents billed, Cents due,
                         const Message& detail);

}  // namespace gpu_report
