// What room a node has for a job, now or later. "Free", "fits" and the queue all go by this.
#pragma once

#include <unordered_map>

#include "reporter/scheduler/room/availability.h"
#include "reporter/scheduler/room/shape.h"

namespace gpu_report {

// What a node could give a job.
struct Offer {
    // From the hopeless to the nearest miss.
    enum Kind { unsuitable, unavailable, busy, fits };
    enum class Lack { none, gpus, cpus, memory, reservation, other };

    const Node* node = nullptr;
    Kind kind = fits;
    Lack lack = Lack::none;
    Hindrance reason = {};
    bool may_fail = false;                 // and then Slurm tries no other node
    std::vector<LazyCaveat> caveats = {};  // with any, the kind may be wrong
    Available available = {};

    // If it fits:
    Part least = {};
    int64_t most_tasks = 0;
    int64_t most_gpus = 0;
};

// With nothing running on it, and whatever its state.
Offer offer_when_empty(const Node& node, const Shape& shape, const SlurmConfig& config);

class NodeRoom {
public:
    explicit NodeRoom(const Cluster& cluster);

    Offer now(const Node& node, const Shape& shape) const;
    // The same, whatever Slurm plans for the node and whatever its state.
    Offer beside_running_jobs(const Node& node, const Shape& shape) const;

    // When running jobs' time limits and reservations' ends first leave room. Nothing if they never do.
    std::optional<Time> earliest(const Node& node, const Shape& shape) const;

    const Availability& availability() const { return m_availability; }

private:
    void add_state(Offer& offer, const Shape& shape) const;
    std::optional<Time> planned_from(const Node& node, const Shape& shape) const;
    // Now, or after the jobs have ended whose time is up by then.
    Offer room_at(const Node& node, const Shape& shape, std::optional<Time> after) const;

    const Cluster& m_cluster;
    Loads m_loads;
    Availability m_availability;
    std::unordered_map<std::string, std::vector<const Job*>> m_planned;  // the pending jobs, by node
};

}  // namespace gpu_report
