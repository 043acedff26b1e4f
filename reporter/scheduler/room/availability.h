// What a job can have of a node in working order.
#pragma once

#include <set>

#include "reporter/scheduler/room/remarks.h"

namespace gpu_report {

struct Available {
    const Reservation* closed_by = nullptr;
    MessageId obstacle;  // any other reason why the job cannot join those on the node
    GpusByType gpus;
    GpusByType sure_gpus;  // those of them that the smallest job gets whatever the caveats hide
    const Reservation* gpus_kept_by = nullptr;  // has idle ones that are not in `gpus`
    CpusLeft cpus;
    std::vector<LazyCaveat> caveats;

    bool is_closed() const { return closed_by != nullptr || !obstacle.name.empty(); }
};

class Availability {
public:
    explicit Availability(const Cluster& cluster) : m_cluster(cluster), m_reserved_gpus(cluster) {}

    // To a job that needs this many CPUs there, which decides only about caveats.
    Available on(const Load& load, const Submission& job, int64_t cpus, Window during) const;

    // Whether a reservation that we can see accounts for the node's RESERVED or MAINTENANCE flag.
    bool lists_reservation_of(const Node& node) const;

private:
    void take_reserved_gpus(const Load& load, const Reserved& reserved, const Submission& job,
                            Available& available) const;

    const Cluster& m_cluster;
    ReservedGpus m_reserved_gpus;
};

// For each caveat, the nodes that it is about.
class Caveats {
public:
    void add(const LazyCaveat& caveat, const Node& node) { m_nodes[caveat.text()].insert(&node); }
    bool empty() const { return m_nodes.empty(); }
    // "gpu[01-02]: the node has GresDrain, which is not checked"
    std::vector<Message> texts() const;

private:
    std::map<Message, std::set<const Node*>> m_nodes;
};

}  // namespace gpu_report
