// From charges and credits to each account's statement.
#pragma once

#include <vector>

#include "reporter/accounting/totals/charges.h"
#include "reporter/model/bill.h"

namespace gpu_report {

std::string account_on_bill(std::string_view account);

// The lines for what was charged in the window, each once.
std::vector<BillLine> lines_in(Window window, const std::vector<Charge>& charges, const TimeZone& zone);
std::vector<BillLine> credit_lines_in(Window window, const TimeZone& zone, const UsageContext& context);

// One for each account that has a line or a charge, or a sub-account that has. Sub-accounts follow their
// parents.
std::vector<Statement> statements_of(const std::vector<BillLine>& lines, const std::vector<Charge>& charges,
                                     const OpenRunLimits& open_runs);

}  // namespace gpu_report
