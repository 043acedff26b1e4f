// What budgets have used, day by day.
#pragma once

#include "reporter/accounting/totals/pricer.h"
#include "reporter/model/history.h"

namespace gpu_report {

// In the budget's own unit, and not rounded.
double spent_by(const Quantities& used, const Rates& rates, const BudgetUse& use);

// The account and those that were above it at that time, root too.
std::vector<std::string> accounts_bound_by(const std::string& cluster, const std::string& account, Time time,
                                           const Site& site);

// For each budget, what it was charged between each two of the cuts.
std::vector<std::vector<double>> find_daily_spending(History& history, const std::vector<Time>& cuts,
                                                     const std::vector<BudgetUse*>& uses,
                                                     const UsageContext& context);

}  // namespace gpu_report
