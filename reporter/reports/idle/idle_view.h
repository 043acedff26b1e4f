#pragma once

#include "reporter/diagnosis/idle.h"
#include "reporter/views/cluster_view.h"

namespace gpu_report {

std::string idle_text(const IdleReport& report, const IdleRule& rule, bool of_several, const Style& style);
Json idle_json(const IdleReport& report);
// A row for each idle GPU of a job, and for each busy one with none.
std::string idle_csv(const IdleReport& report);

}  // namespace gpu_report
