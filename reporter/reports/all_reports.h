#pragma once

#include <vector>

#include "reporter/reports/report.h"

namespace gpu_report {

Report map_report();
Report free_report();
Report usage_report();
Report fit_report();
Report idle_report();
Report job_report();
Report who_report();
Report pending_report();
Report allocation_report();
Report waits_report();
Report demand_report();
Report faults_report();
Report failures_report();
Report budgets_report();
Report bill_report();
Report summary_report();

// With no flag that asks for one, a query is for the map or for usage. Among equals, the first is meant.
inline const std::vector<Report>& all_reports() {
    static const std::vector<Report> reports{
        map_report(),        free_report(),    usage_report(),  fit_report(),
        idle_report(),       job_report(),     who_report(),    pending_report(),
        allocation_report(), waits_report(),   demand_report(), faults_report(),
        failures_report(),   budgets_report(), bill_report(),   summary_report()};
    return reports;
}

}  // namespace gpu_report
