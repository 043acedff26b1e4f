// A period that version 0.1 closed has statements, and no list of the jobs behind them.
#pragma once

#include <optional>
#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/bill_basis.h"
#include "reporter/model/history.h"

namespace gpu_report {

// Takes the rates and the accounts from the statements. An account is adjusted only if the history has all
// that it was billed for, and more. The period gets a basis once that holds for all its accounts.
std::optional<BillBasis> find_first_basis(History& history, const Bill& bill,
                                          const std::vector<ClosedPeriod>& closed, const TimeZone& site_zone,
                                          const UsageContext& context, std::vector<BillLine>& adjustments,
                                          Warnings& warnings);

}  // namespace gpu_report
