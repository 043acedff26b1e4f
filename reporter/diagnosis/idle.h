// Which GPUs are held and not used, and which are used and not held?
#pragma once

#include "reporter/model/idle_time.h"
#include "reporter/scheduler/fit/free.h"

namespace gpu_report {

struct IdleRule {
    double below_percent = 5;
    double stray_memory_mib = 1024;  // on a GPU with no job, this much counts as use too
    // If set, jobs are judged by their history and not by the present readings.
    std::optional<Seconds> least_time;
    RunsGoingOn runs;
};

struct PlacedGpu {
    const Cluster* cluster = nullptr;
    const Node* node = nullptr;
    const Gpu* gpu = nullptr;
    std::optional<Seconds> idle_time = {};
};

struct IdleJob {
    const Job* job = nullptr;
    std::vector<PlacedGpu> idle;
    int64_t gpus = 0;  // all that it holds
};

struct IdleReport {
    std::vector<IdleJob> jobs;  // those with the most idle GPUs first
    std::vector<PlacedGpu> busy_without_job;
    // A GPU with no reading is never called idle.
    int64_t measured = 0;
    int64_t unmeasured = 0;
    bool has_readings = false;
    bool has_read_free_gpus = false;  // a sampler reads only those that jobs hold
    bool is_of_some_users = false;
};

IdleReport find_idle(const std::vector<FreeReport>& reports, const IdleRule& rule);

}  // namespace gpu_report
