#pragma once

#include <string>

#include "reporter/views/cluster_view.h"

namespace gpu_report {

// One table for all the plain servers among the reports: a line for each GPU, with bars and who is on it.
// Empty if there is none.
std::string hosts_text(const LiveReports& reports, const Style& style);

}  // namespace gpu_report
