// Judges what a run made of its GPUs.
#pragma once

#include <functional>
#include <map>

#include "reporter/model/job_verdict.h"
#include "reporter/model/run.h"

namespace gpu_report {

struct VerdictContext {
    Time now = 0;
    TimeZone zone;
    double idle_below_percent = 0;
    std::map<std::string, int64_t> vram_mib_by_type;
    // The cluster's types, with how many of each are free. It is asked only when needed.
    std::function<std::vector<std::pair<std::string, int64_t>>(const Run&)> free_gpus;
};

JobVerdict judge_run(const Run& run, const VerdictContext& context);

}  // namespace gpu_report
