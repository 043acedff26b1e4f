// From charges and credits to each account's statement.
#pragma once

#include <vector>

#include "reporter/model/bill.h"
#include "reporter/reports/totals/charges.h"

namespace gpu_report {

// The lines for what was charged and credited in the window, each once.
std::vector<BillLine> lines_in(Window window, const std::vector<Charge>& charges, const TimeZone& zone,
                               const UsageContext& context);

// One for each account that has a line or a charge, or a sub-account that has. Sub-accounts follow their
// parents.
std::vector<Statement> statements_of(const std::vector<BillLine>& lines, const std::vector<Charge>& charges,
                                     const Site& site);

}  // namespace gpu_report
