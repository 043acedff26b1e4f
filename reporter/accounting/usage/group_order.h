#pragma once

#include "reporter/accounting/totals/usage_values.h"

namespace gpu_report {

// Times and places go in their own order, with the unknown last. Anything else goes by use, each within the
// keys before it.
void sort_groups(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys);

}  // namespace gpu_report
