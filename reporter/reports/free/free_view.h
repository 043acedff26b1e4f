#pragma once

#include "reporter/views/cluster_view.h"

namespace gpu_report {

std::string free_text(const LiveReports& reports, LiveDetail detail, const Style& style);
// A row for each type of GPU on each node.
std::string free_csv(const LiveReports& reports);

}  // namespace gpu_report
