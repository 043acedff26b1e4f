// What reservations leave of a node to one job. This follows job_test_resv in Slurm's source.
#pragma once

#include "reporter/scheduler/access/access.h"
#include "reporter/scheduler/room/load.h"

namespace gpu_report {

// Those that have the node at some time while the job would run.
struct Reserved {
    const Reservation* whole = nullptr;     // keeps the job off the node
    const Reservation* own = nullptr;       // keeps the job to its part of the node
    std::vector<const Reservation*> parts;  // keep the job out of theirs
};

Reserved reserved_on(const Node& node, const Submission& job, Window during, const Cluster& cluster);

// Slurm tells how many GPUs a reservation has in all, and neither which ones nor on which nodes.
class ReservedGpus {
public:
    explicit ReservedGpus(const Cluster& cluster);

    struct Part {
        GpusByType idle;
        bool is_certain = true;
        int64_t could_have = 0;  // of any type, if Slurm has spread them in another way
    };
    Part of(const Reservation& reservation, const Load& load) const;

private:
    void spread(const Reservation& reservation);

    const Cluster& m_cluster;
    std::map<std::pair<const Reservation*, const Node*>, Part> m_parts;
};

}  // namespace gpu_report
