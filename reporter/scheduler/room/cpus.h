// How many CPUs of a node one job can have. This follows _job_test and _allocate_sc in Slurm's source.
#pragma once

#include "reporter/scheduler/room/reserved.h"

namespace gpu_report {

enum class CpuSetting { none, reserved_cores, max_per_node, max_per_socket, sharing };

Message cpu_setting_text(CpuSetting setting);

// The two differ where jobs are private, and because Slurm does not show how it stacks jobs on shared cores.
struct CpusLeft {
    int64_t at_least = 0;
    int64_t at_most = 0;
    CpuSetting setting = CpuSetting::none;  // that makes them other than the idle ones
};

CpusLeft cpus_left(const Load& load, const Partition& partition, const Reserved& reserved,
                   const SlurmConfig& config);

}  // namespace gpu_report
