// What sacct's rows tell of the CPU time and the memory that steps used. The definitions are seff's.
#pragma once

#include "reporter/slurm/sacct_row.h"

namespace gpu_report {

// What cannot be read is unknown.
StepUse read_step_use(const SacctRow& row);

// `of_job` is of the job's own row, and `of_steps` the sum of its steps, if any were listed.
std::optional<StepUse> use_of_run(StepUse of_job, const std::optional<StepUse>& of_steps);

}  // namespace gpu_report
