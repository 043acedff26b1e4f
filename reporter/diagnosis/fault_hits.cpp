#include "reporter/diagnosis/fault_hits.h"

#include <algorithm>
#include <array>
#include <span>

#include "spank/base/text.h"

namespace gpu_report {

Time end_of(std::optional<Time> end, const FaultEpisode& episode, Time now) {
    return end.value_or(now - episode.last_checked < k_hour ? now : episode.last_checked);
}

Window time_of_hits(const FaultEpisode& episode, Time now) {
    // A job that a fault has killed has ended before the next check finds that.
    constexpr Seconds k_before_the_check = 10 * k_minute;
    return {episode.fault.since - k_before_the_check, end_of(episode.cleared, episode, now) + 1};
}

bool FaultHit::can_have_killed() const {
    constexpr auto k_only_slow =
        std::to_array<std::string_view>({"overheating", "hw_slowdown", "pcie_degraded", "nvlink_degraded"});
    return is_own && std::ranges::count(k_only_slow, episode->fault.kind) == 0;
}

FaultHits::FaultHits(std::vector<FaultEpisode> episodes, Time now) : m_now(now) {
    for (FaultEpisode& episode : episodes) {
        m_by_node[episode.node].push_back(std::move(episode));
    }
}

std::vector<Window> FaultHits::times_on(const std::string& node) const {
    std::vector<Window> times;
    if (const auto known = m_by_node.find(node); known != m_by_node.end()) {
        std::ranges::transform(known->second, std::back_inserter(times),
                               [&](const FaultEpisode& episode) { return time_of_hits(episode, m_now); });
    }
    return times;
}

std::vector<FaultHit> FaultHits::on(const std::string& cluster, const std::string& node, Window held,
                                    const Holds& holds) const {
    std::vector<FaultHit> hits;
    const auto known = m_by_node.find(node);
    for (const FaultEpisode& episode :
         known == m_by_node.end() ? std::span<const FaultEpisode>() : std::span(known->second)) {
        if (!time_of_hits(episode, m_now).overlaps(held.from, held.to) ||
            !equals_ignoring_case(episode.cluster, cluster)) {
            continue;
        }
        const Fault& fault = episode.fault;
        const std::optional<bool> is_own = fault.slurm_index      ? holds(*fault.slurm_index)
                                           : fault.gpu.is_known() ? std::nullopt
                                                                  : std::optional(true);
        if (is_own != false) {
            hits.push_back({&episode, is_own.has_value()});
        }
    }
    return hits;
}

std::vector<FaultHit> hits_of(const Run& run, const FaultHits& faults, Time now) {
    std::vector<FaultHit> hits;
    for (const Holding& holding : run.holdings) {
        const auto holds = [&](int index) {
            const bool has_it = std::ranges::count(holding.devices, index, &HeldGpu::index) > 0;
            return has_it || holding.exact ? std::optional(has_it) : std::nullopt;
        };
        const Window held{holding.start,
                          OpenRunLimits{now}.end_of(holding.ending, holding.start, holding.end)};
        for (const FaultHit& hit : run.used_gpus ? faults.on(run.job.cluster, holding.node, held, holds)
                                                 : std::vector<FaultHit>{}) {
            const auto known = std::ranges::find(hits, hit.episode, &FaultHit::episode);
            (known == hits.end() ? hits.emplace_back(hit) : *known).is_own |= hit.is_own;
        }
    }
    return hits;
}

Message describe(const FaultHit& hit, const TimeZone& zone) {
    const FaultEpisode& episode = *hit.episode;
    const Fault& fault = episode.fault;
    const Message when = verbatim(format_local(fault.since, zone).substr(0, 16));
    if (!hit.is_own) {
        return "fault_perhaps_on_its_card"_msg(episode.node, when, fault.text);
    }
    return fault.slurm_index ? "fault_on_its_card"_msg(
                                   episode.node + ":" + std::to_string(*fault.slurm_index), when, fault.text)
                             : "fault_on_its_node"_msg(episode.node, when, fault.text);
}

}  // namespace gpu_report
