// `scontrol -d show job`: the only text that tells which GPUs a job has.
#pragma once

#include <map>

#include "reporter/model/cluster.h"
#include "reporter/slurm/client.h"

namespace gpu_report {

struct JobDetail {
    std::optional<Time> resized;
    std::string total;                                // JOB_GRES, which outlives the job
    std::map<std::string, std::string> gres_by_node;  // empty texts once the job has ended
    std::map<std::string, std::string> cpu_ids_by_node;
    std::string partition;
    std::string reservation;
    bool shares_cores = false;
};

SlurmRequest job_details_request(const std::string& token);

// A job's name, account or comment can imitate whole records there, so only what follows a time stamp that
// carries the token is believed, and only if exactly one of `jobs` (in order of id) matches it.
std::map<JobId, JobDetail> parse_job_details(std::string_view text, const std::string& token,
                                             const std::vector<Job>& jobs);

// The same text with only what parse_job_details() reads of it.
std::string bare_job_details(std::string_view text, const std::string& token);

// Reads the part of one record from JOB_GRES on.
JobDetail parse_job_detail(std::string_view text);

}  // namespace gpu_report
