// A segment's jobs by their names, which its rows lack.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "spank/record/record.h"

namespace gpu_report {

class JobNames {
public:
    // In order of job.
    void add(const std::string& name, JobId job);
    std::string bytes() const;

    // Adds the jobs that have a wanted name.
    static void find(std::string_view bytes, const std::function<bool(const std::string&)>& is_wanted,
                     std::vector<JobId>& jobs);

private:
    std::map<std::string, std::vector<JobId>> m_jobs;
};

}  // namespace gpu_report
