// The ways in which a job could start in one partition.
#pragma once

#include "reporter/scheduler/fit/fit.h"

namespace gpu_report {

struct PartitionSearch {
    std::optional<Message> reason = {};  // why it has no option; absent if it has no such GPUs to choose
    bool may_fail = false;               // here, and then Slurm tries no other partition
    bool lacks_only_gpus = false;        // the reason says no more than that
};

// Adds the partition's options and doubts to the report.
PartitionSearch search_partition(Scheduler& scheduler, const JobRequest& request, const Partition& partition,
                                 const Caller& caller, Choice choice, FitReport& report);

}  // namespace gpu_report
