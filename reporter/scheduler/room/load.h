// The jobs on each node, now or after some of them have ended.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "reporter/model/cluster.h"

namespace gpu_report {

using GpusByType = std::map<std::string_view, int64_t>;

// A running job's part of a node.
struct Tenant {
    const Job* job = nullptr;
    int64_t cpus = 0;
    double memory_mib = 0;
    std::span<const int> cores;  // empty if they are not known
    int64_t nodes = 1;           // that the job has

    Time end() const { return job->end.value_or(k_max_time); }
};

struct Load {
    const Node* node = nullptr;
    std::vector<Tenant> tenants;  // those that have cores
    GpusByType idle_gpus;
    int64_t idle_cpus = 0;
    double idle_memory_mib = 0;
    int64_t unseen_cpus = 0;    // of jobs that are private, or were not read
    int64_t unplaced_cpus = 0;  // in use, on cores that are not known
    bool has_unseen_jobs = false;
    bool has_emptied = false;  // all the jobs that it has now have ended

    bool is_in_use() const { return idle_cpus < node->cpus; }
    int64_t jobs_on(int core, const Partition* partition = nullptr) const;
};

class Loads {
public:
    explicit Loads(const Cluster& cluster);

    std::span<const Tenant> tenants_of(const Node& node) const;

    using JobTest = std::function<bool(const Job&)>;
    // Without the jobs that have left.
    Load on(const Node& node, const JobTest& has_left = nullptr) const;

private:
    const Cluster& m_cluster;
    std::unordered_map<std::string, std::vector<Tenant>> m_tenants;
};

}  // namespace gpu_report
