#pragma once

#include "reporter/questions/free.h"
#include "reporter/views/style.h"
#include "spank/record/json.h"

namespace gpu_report {

std::string free_text(const std::vector<FreeReport>& reports, const Style& style);
Json free_json(const std::vector<FreeReport>& reports);
// A row for each type of GPU on each node.
std::string free_csv(const std::vector<FreeReport>& reports);

}  // namespace gpu_report
