// What should the job ask for next time?
#pragma once

#include "reporter/diagnosis/verdict.h"
#include "reporter/scheduler/request/sbatch_options.h"

namespace gpu_report {

class NextTimeAdvisor {
public:
    // With the run's owner as its caller, or null if that cannot be had. It is called only where there is
    // something to check.
    using ClusterOf = std::function<const Cluster*(const Run&)>;

    NextTimeAdvisor(ClusterOf cluster_of, const VerdictContext& context)
        : m_cluster_of(std::move(cluster_of)), m_context(context) {}

    JobVerdict::NextTime advise(const Run& run, const JobVerdict& verdict);

private:
    // Nothing if that cannot be told.
    std::optional<bool> could_run(const SbatchOptions& options, const Run& run, const Cluster& cluster);

    ClusterOf m_cluster_of;
    const VerdictContext& m_context;
    // The tasks of an array ask the same.
    std::map<std::vector<std::string>, std::optional<bool>> m_answers;
};

}  // namespace gpu_report
