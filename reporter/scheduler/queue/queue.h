// The pending GPU jobs of a cluster, in the order in which Slurm tries them.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <unordered_map>

#include "reporter/scheduler/limits/limit_check.h"
#include "reporter/scheduler/queue/wait_reason.h"
#include "reporter/scheduler/request/job_request.h"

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
    // Of the smallest of them, for a job that takes whole nodes.
    int64_t whole_node_gpus = 0;

    bool overlaps(const Candidates& other) const;
};

struct QueuedJob {
    const Job* job = nullptr;
    const WaitReason* reason = nullptr;
    const Candidates* candidates = nullptr;
    const Partition* partition =
        nullptr;  // of those that would run it, the one with the fewest limits in its way

    JobOwner owner() const { return {job->info.user, job->info.account, job->info.qos, partition}; }
    LimitRequest limit_request() const;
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
    // Also with those jobs that ask for no GPU and pass the test, if there is one. They have no candidates.
    Queue(LimitIndex& limits, const std::function<bool(const Job&)>& also);
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    ~Queue() = default;

    const Cluster& cluster() const { return m_cluster; }
    const std::vector<QueuedJob>& jobs() const { return m_jobs; }
    const std::deque<Candidates>& all_candidates() const { return m_candidates; }

    // For each of these ascending places, the queued jobs before it that could get some of the same GPUs.
    std::vector<Ahead> ahead_of(std::span<const size_t> places) const;

    // One that is yet to be submitted goes last among its equals. Returns its place.
    size_t add_newcomer(const Job& job);
    void remove_newcomer(size_t place) { m_jobs.erase(m_jobs.begin() + static_cast<ptrdiff_t>(place)); }

private:
    using Rank = std::tuple<bool, int64_t, bool, int64_t, int64_t>;

    QueuedJob entry_for(const Job& job);
    Rank rank_of(const QueuedJob& entry);
    const WaitReason* reason_for(const std::string& text);
    const Candidates* candidates_in(const std::vector<const Partition*>& partitions, const Job& job);
    Candidates candidates_among(const std::vector<bool>& kinds, const JobRequest& request,
                                int64_t nodes_needed) const;
    void judge_partitions(QueuedJob& entry);

    LimitIndex& m_limits;
    const Cluster& m_cluster;
    // Nodes that are alike when they are empty are of one kind.
    std::vector<const Node*> m_kinds;
    std::vector<size_t> m_kind_of_node;
    std::vector<QueuedJob> m_jobs;
    std::unordered_map<std::string, WaitReason> m_reasons;
    std::map<std::string, int64_t> m_preemption_ranks;  // by QOS
    std::deque<Candidates> m_candidates;
    std::unordered_map<std::string, const Candidates*> m_candidates_by_request;
    std::unordered_map<std::string, const Candidates*> m_candidates_by_nodes;
};

bool wants_gpus(const Job& job);

// Since it became eligible. Nothing if it is not yet, or Slurm does not say.
std::optional<Seconds> time_waited(const Job& job, Time now);

}  // namespace gpu_report
