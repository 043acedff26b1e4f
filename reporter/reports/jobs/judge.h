#pragma once

#include "reporter/accounting/jobs/jobs.h"
#include "reporter/reports/report.h"

namespace gpu_report {

// Only the command line can read a job's log. It passes on what that points to, and none of its text, as
// ID=CAUSE.
constexpr const char* k_log_cause = "log-cause";

// Gives each run its verdict. Slurm is asked only of recent ones, and its failure only shortens the advice.
void judge_runs(std::vector<RunUsage>& runs, std::vector<FaultEpisode> faults, bool slurm_answers,
                const ReportContext& context);

// Adds to the verdicts of running jobs what their GPUs do now.
void add_readings(std::vector<RunUsage>& runs, const ReportContext& context, Warnings& warnings);

}  // namespace gpu_report
