#pragma once

#include "reporter/reports/fit/fit.h"
#include "reporter/reports/free/cluster_view.h"

namespace gpu_report {

// `fits` has one report for each of reports.clusters, in the same order.
std::string fit_text(const LiveReports& reports, const std::vector<FitReport>& fits,
                     const FitRequest& request, const Style& style);
Json fit_json(const LiveReports& reports, const std::vector<FitReport>& fits, const FitRequest& request,
              LiveDetail detail);
// A row for each option.
std::string fit_csv(const std::vector<FitReport>& fits);

}  // namespace gpu_report
