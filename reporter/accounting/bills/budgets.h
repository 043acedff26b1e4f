// How much is left?
#pragma once

#include <functional>
#include <vector>

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"

namespace gpu_report {

// The wanted budgets that are in force just before `until`. Each counts all that its holder was charged for,
// from the start of its own period to then.
std::vector<BudgetUse> find_budget_use(History& history, const std::function<bool(const Budget&)>& is_wanted,
                                       Time until, bool with_days, const UsageContext& context,
                                       Warnings& warnings);

// The caller's March ends at another moment than the site's, but it is the budget of March that is meant.
Time budget_time_for(Window window, const UsageContext& context);

// Whether a usage report is filtered to the budget's holder, or else grouped by such holders.
bool concerns(const Budget& budget, const std::vector<UsageKey>& keys, const UsageFilter& filter);
// The same, whatever its name.
bool may_concern(Budget::Holder holder, const std::vector<UsageKey>& keys, const UsageFilter& filter);

// Gives each group of one user or one account its most used budget.
void attach_budgets(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys,
                    const std::vector<BudgetUse>& budgets);

}  // namespace gpu_report
