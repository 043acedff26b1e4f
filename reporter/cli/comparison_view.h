// What `ledger verify --against-sacct` prints.
#pragma once

#include "reporter/ledger/inspect/sacct_comparison.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

std::string comparison_text(const SacctComparison& comparison, const TimeZone& zone, const Style& style);
Json comparison_json(const SacctComparison& comparison, const TimeZone& zone);

}  // namespace gpu_report
