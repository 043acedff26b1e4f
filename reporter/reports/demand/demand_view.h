#pragma once

#include "reporter/accounting/demand/demand.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

std::string demand_text(const std::vector<TypeDemand>& types, const DemandRequest& request,
                        const TimeZone& zone, const Style& style);
Json demand_json(const DemandReport& report, const DemandRequest& request, const TimeZone& zone);
// A row for each type and step.
std::string demand_csv(const std::vector<TypeDemand>& types, const DemandRequest& request,
                       const TimeZone& zone);

}  // namespace gpu_report
