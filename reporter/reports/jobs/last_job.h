#pragma once

#include "reporter/reports/report.h"

namespace gpu_report {

// The job that the user submitted last, or its whole array, going by the ledger, the controllers and, where
// those have none, sacct. Throws InputError if there is none.
JobInfo last_job_of(const std::string& user, const PollResults& poll, const ReportContext& context);

}  // namespace gpu_report
