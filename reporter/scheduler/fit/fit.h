// Where could this job start now, and if nowhere, when?
#pragma once

#include "reporter/scheduler/fit/ways.h"
#include "reporter/scheduler/forecast/forecast.h"
#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

// The shape points into the request.
struct FitOption {
    Shape shape;
    std::vector<const Node*> nodes;  // each has room for its part of the job
    int64_t node_count = 1;
    std::vector<const Node*> excluded = {};   // Slurm must be kept from choosing these
    std::optional<Seconds> pinned_time = {};  // that a limit leaves a job that names none
    Resources resources = {};
    bool needs_boot = false;  // too few of the nodes are powered up
    bool can_be_preempted = false;
    std::optional<double> price = {};       // of an hour
    std::vector<Message> notes = {};        // sentences on what the job must expect
    std::vector<std::string> devices = {};  // on a plain server: the UUIDs to use
};

// A way in which the job could run, once there is room.
struct LaterOption {
    Shape shape;
    std::vector<const Node*> nodes;
    Resources resources;
    std::optional<Time> room_from = {};  // going by the running jobs alone
};

struct FitReport {
    const Cluster* cluster = nullptr;
    std::vector<FitOption> options = {};  // the best first; the job is sure to start with each

    // If there is no option:
    std::vector<Message> doubts = {};                           // why it may start all the same
    std::vector<std::pair<std::string, Message>> reasons = {};  // by partition
    bool could_ever_fit = false;
    std::vector<LaterOption> later = {};
    // These three are of the best of those, with the queue.
    std::optional<Time> earliest = {};
    Forecast forecast = {};
    std::optional<Ahead> ahead = {};
    // The reasons say no more than that nodes have too few GPUs.
    bool lacks_only_gpus = false;

    std::vector<std::string> node_names() const;
};

// What an hour costs. Nothing if the site has no prices for it.
using PriceOfOption = std::function<std::optional<double>(const FitOption&)>;

// Looks only at the present.
FitReport find_options(Scheduler& scheduler, const JobRequest& request, const Caller& caller, Choice choice,
                       const PriceOfOption& price_of = nullptr);

struct MemoryLoss {
    Message statement;  // "These GPUs have less memory (16G in place of 40G)"
    Message clause;     // "which have less memory (16G in place of 40G)"
};

// Both are empty if the option's GPUs have as much as that type, or there is no such type.
MemoryLoss memory_compared_with(const std::string& type, const FitOption& option, const Cluster& cluster);

// For a report with no option.
void add_start(Scheduler& scheduler, FitReport& report);

}  // namespace gpu_report
