// Which faults did a run meet?
#pragma once

#include <functional>
#include <map>

#include "reporter/model/health.h"
#include "reporter/model/run.h"

namespace gpu_report {

// What no checker has looked at since is unknown.
Time end_of(std::optional<Time> end, const FaultEpisode& episode, Time now);

// In which a job that held the card was hit.
Window time_of_hits(const FaultEpisode& episode, Time now);

struct FaultHit {
    const FaultEpisode* episode = nullptr;
    bool is_own = false;  // else it was on the run's node, and may have been on another card

    bool can_have_killed() const;
};

class FaultHits {
public:
    // Nothing if it is not known which GPUs the run held.
    using Holds = std::function<std::optional<bool>(int index)>;

    FaultHits(std::vector<FaultEpisode> episodes, Time now);

    // Outside these, on() finds nothing.
    std::vector<Window> times_on(const std::string& node) const;
    std::vector<FaultHit> on(const std::string& cluster, const std::string& node, Window held,
                             const Holds& holds) const;

private:
    std::map<std::string, std::vector<FaultEpisode>> m_by_node;
    Time m_now;
};

std::vector<FaultHit> hits_of(const Run& run, const FaultHits& faults, Time now);

Message describe(const FaultHit& hit, const TimeZone& zone);

}  // namespace gpu_report
