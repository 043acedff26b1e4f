// A job's CPU time and memory, as its cgroup on this node counts them.
#pragma once

#include "spank/record/record.h"

namespace gpu_report {

class JobCgroup {
public:
    // `root` is where the kernel's cgroup and proc file systems are below.
    JobCgroup(JobId job, std::string node, std::string root = "");

    // Nothing where Slurm makes no cgroups, or has not made this one yet.
    std::optional<HostUse> read(Time now);

private:
    std::string own_among(const std::string& pattern) const;
    void find();

    JobId m_job;
    std::string m_node;
    std::string m_root;
    // The same directory under version 2.
    std::string m_cpu;
    std::string m_memory;
    std::optional<HostUse> m_last;
};

}  // namespace gpu_report
