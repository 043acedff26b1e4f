// Where is a GPU free now?
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reporter/scheduler/fit/ways.h"
#include "reporter/scheduler/queue/queued_gpus.h"
#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

enum class GpuStatus { free, used, unavailable };

struct GpuCounts {
    int64_t free = 0;
    int64_t used = 0;
    int64_t unavailable = 0;

    int64_t total() const { return free + used + unavailable; }
    void add(GpuStatus status) {
        ++(status == GpuStatus::free ? free : status == GpuStatus::used ? used : unavailable);
    }
};

struct FreeGpu {
    const Gpu* gpu = nullptr;
    GpuStatus status = GpuStatus::free;
};

struct FreeNode {
    const Node* node = nullptr;
    Message obstacle;  // why idle GPUs here are unavailable; empty if all are free
    std::vector<FreeGpu> gpus;
    GpuCounts counts;
    int64_t cpus_free = 0;                     // the most that one job could have
    const Reservation* reservation = nullptr;  // the caller's own, which some of the free GPUs need
    std::vector<std::pair<const Partition*, GpusByType>> free_by_partition = {};
    // Some of their idle GPUs are reserved, and Slurm does not say which.
    std::vector<std::string_view> partly_free_types = {};
    SbatchOptions options = {};  // that some of the free GPUs need, such as a QOS
    Message restriction = {};    // in a report for anyone: "for the QOS owner"
    int64_t preemptible = 0;     // used GPUs that the caller could take

    std::optional<int> index_of(const Gpu& gpu) const;
};

// What one way to submit a job reaches.
struct FreeWay {
    SbatchOptions options;
    int64_t free = 0;
    int64_t preemptible = 0;
    std::optional<int64_t> allowed = {};  // further GPUs, by the tightest limit on their number
    Message limit = {};
};

// Points into the cluster that it was made from.
struct FreeReport {
    const Cluster* cluster = nullptr;
    std::vector<FreeNode> nodes;
    std::vector<std::pair<std::string, GpuCounts>> by_type;
    GpuCounts counts;
    Caveats caveats;             // why more GPUs may be free than are counted
    bool is_for_anyone = false;  // no user's rights and limits count
    bool lacks_limits = false;   // the caller's should have
    std::vector<FreeWay> ways;   // without those that add nothing to another
    int64_t preemptible = 0;
    std::optional<QueuedGpus> queued;  // if the queue was read, and all of it may be seen
};

// Tells whether a pending job could get GPUs that the filter selects. The queue must outlive it.
std::function<bool(const QueuedJob&)> job_selector(const Queue& queue, const NodeFilter& filter);

// A GPU is free only if a job of the caller's could get it now. An allocated GPU is used, on any node.
// Of the request, only the filter, the account and the QOS count.
FreeReport find_free(Scheduler& scheduler, const JobRequest& request = {});
FreeReport find_free(const Cluster& cluster);

// By partition and then type. A node counts in each of its partitions.
std::map<std::string, std::map<std::string, GpuCounts>> counts_by_partition(const FreeReport& report);

// Throws InputError for a type, partition or node that none of the clusters has.
void check_filter(const NodeFilter& filter, const std::vector<const Cluster*>& clusters);

}  // namespace gpu_report
