// What a group that owns nodes has lent and borrowed.
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"

namespace gpu_report {

// In GPU-seconds, on one cluster.
struct Lending {
    double own_use = 0;
    std::optional<double> lent;  // absent for a viewer who may not see the others' jobs
    double borrowed = 0;
};

Lending find_lending(History& history, const std::string& cluster, const std::vector<std::string>& accounts,
                     const std::vector<std::string>& own_nodes, Window window, const UsageContext& context);

}  // namespace gpu_report
