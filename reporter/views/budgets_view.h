#pragma once

#include <string>
#include <vector>

#include "reporter/model/tariff.h"
#include "reporter/render/fields.h"
#include "reporter/render/style.h"

namespace gpu_report {

std::string budget_table(const std::vector<BudgetUse>& budgets, const Style& style);
Fields budget_fields(const BudgetUse& budget);
Json budget_json(const BudgetUse& budget);

}  // namespace gpu_report
