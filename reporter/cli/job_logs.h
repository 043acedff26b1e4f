// The ends of the output files of the caller's own jobs. They are read here, with the caller's rights.
#pragma once

#include <map>

#include "reporter/config/settings.h"
#include "reporter/reports/answer.h"
#include "reporter/slurm/output_files.h"

namespace gpu_report {

struct OutputEnd {
    std::string path;
    std::string text;
};

class JobLogs {
public:
    explicit JobLogs(const Settings& settings) : m_settings(settings) {}

    // For each job, those of its files that it wrote last. Slurm is asked once for a run.
    std::vector<std::vector<OutputEnd>> read(const std::vector<JobInAnswer>& jobs,
                                             std::vector<Message>& notes);

private:
    const Settings& m_settings;
    std::map<std::pair<JobId, Time>, OutputFiles> m_files;
    CircuitBreaker m_breaker;
};

}  // namespace gpu_report
