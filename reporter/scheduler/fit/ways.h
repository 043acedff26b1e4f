// Each way in which a request can be submitted to one partition.
#pragma once

#include "reporter/scheduler/access/access.h"
#include "reporter/scheduler/request/sbatch_options.h"

namespace gpu_report {

enum class Choice {
    as_submitted,  // what the request leaves open gets sbatch's defaults
    any_of_mine,   // or any that the caller holds
    anyones,       // and no rule on who may use the partition counts
};

struct Ways {
    std::vector<Submission> open;
    RefusalText refusal;  // if there is none
};

Ways ways_into(const Partition& partition, const JobRequest& request, const Caller& caller, Choice choice,
               const Cluster& cluster);

// Those of sbatch that the way needs beyond its partition, such as --qos=owner.
SbatchOptions options_of(const Submission& way, const Cluster& cluster);

}  // namespace gpu_report
