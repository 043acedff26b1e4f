#pragma once

#include "reporter/model/poll_result.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

enum class JobPart { all, pending, running };

SlurmRequest jobs_request(JobQuery query, const std::string& token, JobPart part = JobPart::all);

// In order of id. Throws SourceError if the text is not the answer to that request.
std::vector<Job> parse_jobs(std::string_view text, JobQuery query, const std::string& token,
                            const std::string& cluster);

}  // namespace gpu_report
