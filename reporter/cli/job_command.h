// What the command line adds to the report on a job: its log, watching it, and waiting for it.
#pragma once

#include "reporter/cli/commands.h"

namespace gpu_report {

using Ask = std::function<Answer(const Query&, const Style&)>;

ExitCode run_job_query(Query query, const Invocation& call, const Ask& ask);

}  // namespace gpu_report
