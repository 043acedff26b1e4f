#include "reporter/model/run.h"

#include <fmt/core.h>

namespace gpu_report {

std::string display_id(const JobInfo& job) {
    if (job.array) {
        return fmt::format("{}_{}", job.array->parent, job.array->position);
    }
    return job.het ? fmt::format("{}+{}", job.het->parent, job.het->position) : std::to_string(job.id);
}

}  // namespace gpu_report
