// Slurm's reason for a pending job, as a sentence with its numbers.
#pragma once

#include "reporter/scheduler/limits/limit_check.h"
#include "reporter/scheduler/pending/pending.h"

namespace gpu_report {

class Explainer {
public:
    Explainer(Scheduler& scheduler, const PendingRequest& request)
        : m_limits(scheduler.limits()),
          m_cluster(scheduler.cluster()),
          m_zone(scheduler.zone()),
          m_request(request) {}

    // Sets the explanation, the fix and whether it can start.
    void explain(PendingJob& row);

private:
    bool explain_by_limit(PendingJob& row);
    void add_partition_numbers(PendingJob& row) const;
    Message reason_in_detail(const PendingJob& row);
    const Message& gpus_text(const Candidates& candidates);

    LimitIndex& m_limits;
    const Cluster& m_cluster;
    const TimeZone& m_zone;
    const PendingRequest& m_request;
    std::map<size_t, Message> m_gpus_texts;  // by the number of the candidates
    // By the breach, whose limit is that of one owner.
    std::map<std::tuple<const Limit*, double, bool>, Message> m_wait_texts;
};

}  // namespace gpu_report
