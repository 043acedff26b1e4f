#pragma once

#include "reporter/reports/fit/cluster_fit.h"
#include "reporter/views/cluster_view.h"

namespace gpu_report {

enum class FitVerdict { now, later, never, unknown };

struct FitAnswer {
    const LiveReports& live;
    std::vector<ClusterFit> fits;  // one for each of its clusters, in the same order
    const FitQuestion& question;
    std::string currency;

    FitVerdict verdict() const;
};

std::string fit_text(const FitAnswer& answer, const Style& style);
Json fit_json(const FitAnswer& answer, LiveDetail detail);
// A row for each option.
std::string fit_csv(const FitAnswer& answer);

}  // namespace gpu_report
