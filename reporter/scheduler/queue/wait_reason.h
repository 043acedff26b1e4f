// The reasons that Slurm gives for a pending job, from job_state_reason.c of its releases 20.11 to 26.05.
#pragma once

#include "reporter/scheduler/limits/limit_index.h"

namespace gpu_report {

struct WaitReason {
    enum Kind {
        resources,  // it waits its turn
        limit,      // of a QOS or an association, which other jobs have used up
        not_yet,    // for a time or another job
        blocked,    // by something whose end nobody can tell
        never,
    };

    std::string code;
    Kind kind = blocked;
    Message text;  // a sentence without its capital and full stop
    Message fix = {};
    std::string_view fix_command = {};  // in which {} stands for the job's id
    std::optional<LimitKind> limit_kind = {};
    bool is_known = true;
    bool is_queued = true;         // it would take GPUs if they were free for it
    bool is_of_partition = false;  // it need not hold in the job's other partitions
};

WaitReason read_wait_reason(std::string_view text);

}  // namespace gpu_report
