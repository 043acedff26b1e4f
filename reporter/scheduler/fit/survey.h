// What the nodes of one partition offer a request. Many ways to submit it get the same offers.
#pragma once

#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

class Survey {
public:
    Survey(Scheduler& scheduler, const Partition& partition, const JobRequest& request);

    // Those that have GPUs of a type that the request wants, and that it leaves in or out.
    const std::vector<const Node*>& nodes() const { return m_nodes; }
    const std::vector<const Node*>& unwanted_nodes() const { return m_unwanted; }
    const std::vector<std::string>& types() const { return m_types; }

    // Of the nodes that have its type and that its reservation reaches. They last as long as the survey.
    const std::vector<Offer>& now(const Shape& shape) { return offers(shape, false); }
    const std::vector<Offer>& when_empty(const Shape& shape) { return offers(shape, true); }

    // Whether it could preempt any job that runs.
    bool can_preempt_any(const Submission& job);

private:
    const std::vector<Offer>& offers(const Shape& shape, bool is_empty);

    Scheduler& m_scheduler;
    std::vector<const Node*> m_nodes;
    std::vector<const Node*> m_unwanted;
    std::vector<std::string> m_types;
    std::map<std::string, std::vector<Offer>> m_offers;
    std::map<std::string, bool> m_preempts_by_qos;
};

}  // namespace gpu_report
