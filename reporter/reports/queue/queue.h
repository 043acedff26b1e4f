// The pending GPU jobs of a cluster, in the order in which Slurm tries them.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <unordered_map>

#include "reporter/reports/queue/wait_reason.h"

namespace gpu_report {

// The GPUs that a job could get. Jobs that could get the same share one.
struct Candidates {
    size_t number = 0;        // from 0, within its queue
    std::vector<bool> nodes;  // by place in Cluster::nodes
    std::vector<size_t> node_list;
    std::string type;                // that the job names; empty for any
    std::vector<std::string> types;  // that it could get
    int64_t nodes_needed = 1;
    int64_t tier = 0;

    bool overlaps(const Candidates& other) const;
};

struct QueuedJob {
    const Job* job = nullptr;
    const WaitReason* reason = nullptr;
    const Candidates* candidates = nullptr;

    // Of the type that it would get, if it can get only one.
    std::optional<std::string> only_type() const;
};

// An array's tasks count as jobs.
struct Ahead {
    int64_t jobs = 0;
    double gpus = 0;
};

class Queue {
public:
    // A `newcomer` is yet to be submitted, and is taken to go last within its partition's tier.
    explicit Queue(const Cluster& cluster, const Job* newcomer = nullptr);
    // Also with those jobs that ask for no GPU and pass the test. They have no candidates.
    Queue(const Cluster& cluster, const std::function<bool(const Job&)>& also, const Job* newcomer);
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    ~Queue() = default;

    const Cluster& cluster() const { return m_cluster; }
    const std::vector<QueuedJob>& jobs() const { return m_jobs; }
    const std::deque<Candidates>& all_candidates() const { return m_candidates; }

    // For each of these ascending places, the queued jobs before it that could get some of the same GPUs.
    std::vector<Ahead> ahead_of(std::span<const size_t> places) const;

private:
    void add(const Job& job);
    Candidates candidates_of(const Job& job) const;

    const Cluster& m_cluster;
    std::vector<QueuedJob> m_jobs;
    std::unordered_map<std::string_view, WaitReason> m_reasons;
    std::deque<Candidates> m_candidates;
    std::unordered_map<std::string, const Candidates*> m_candidates_by_request;
};

bool wants_gpus(const Job& job);

// Since it became eligible. Nothing if it is not yet, or Slurm does not say.
std::optional<Seconds> time_waited(const Job& job, Time now);

}  // namespace gpu_report
