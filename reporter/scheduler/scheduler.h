// What is worked out once for a question about one of Slurm's clusters, and then asked many times.
#pragma once

#include "reporter/scheduler/queue/queue.h"
#include "reporter/scheduler/room/node_room.h"

namespace gpu_report {

class Scheduler {
public:
    // The queue also has those jobs that ask for no GPU and pass the test.
    explicit Scheduler(const Cluster& cluster, TimeZone zone = {},
                       std::function<bool(const Job&)> also = nullptr)
        : m_cluster(cluster), m_zone(std::move(zone)), m_also(std::move(also)), m_limits(cluster) {}

    const Cluster& cluster() const { return m_cluster; }
    const TimeZone& zone() const { return m_zone; }
    LimitIndex& limits() { return m_limits; }
    const NodeRoom& room();
    Queue& queue();

private:
    const Cluster& m_cluster;
    TimeZone m_zone;
    std::function<bool(const Job&)> m_also;
    LimitIndex m_limits;
    std::optional<NodeRoom> m_room;
    std::optional<Queue> m_queue;
};

}  // namespace gpu_report
