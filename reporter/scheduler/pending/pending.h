// Why does a job wait, and when will it start?
#pragma once

#include "reporter/scheduler/forecast/forecast.h"
#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

// A small change with which a pending job would start now.
struct Suggestion {
    Message change;       // "on v100 GPUs"
    std::string command;  // empty if the job would have to be submitted again
};

// A job, or all the waiting tasks of an array, for which the first in the queue stands. It points into the
// queue.
struct PendingJob {
    const Cluster* cluster = nullptr;
    QueuedJob entry;
    std::string display_id;
    int64_t tasks = 1;
    std::optional<Ahead> ahead = {};  // unknown where the queue is private
    Message explanation = {};         // without its capital and full stop
    Message fix = {};                 // likewise: "let it go with"
    std::string fix_command = {};     // that follows it after a colon, if it takes one
    bool can_start = true;            // else it never will, as it is
    bool is_understood = false;       // what holds it back is something that a fit request checks
    Forecast forecast = {};
    std::vector<Suggestion> suggestions = {};

    const Job& job() const { return *entry.job; }
    JobId id() const { return job().array() != 0 ? job().array() : job().info.id; }
};

struct PendingRequest {
    std::function<bool(const QueuedJob&)> wants;
    bool names_others_jobs = true;
    std::map<std::string, int64_t> vram_mib_by_type = {};
};

// In the queue's order.
std::vector<PendingJob> find_pending(Scheduler& scheduler, const PendingRequest& request);

}  // namespace gpu_report
