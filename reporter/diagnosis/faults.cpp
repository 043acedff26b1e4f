#include "reporter/diagnosis/faults.h"

#include <algorithm>
#include <map>

#include "reporter/diagnosis/fault_hits.h"
#include "reporter/model/names.h"
#include "spank/record/hostlist.h"

namespace gpu_report {

namespace {

std::vector<GpuHolder> jobs_hit(const Fault& fault, std::vector<GpuHolder> holders) {
    std::erase_if(holders, [&](const GpuHolder& holder) {
        return holder.gpu && fault.slurm_index && holder.gpu->index != fault.slurm_index;
    });
    std::ranges::stable_sort(holders, {}, [](const GpuHolder& holder) {
        return std::tuple(holder.job.id, holder.gpu ? holder.gpu->index : k_max_gpu_index + 1, holder.start);
    });
    holders.erase(std::unique(holders.begin(), holders.end(),
                              [](const GpuHolder& a, const GpuHolder& b) { return a.job.id == b.job.id; }),
                  holders.end());
    return holders;
}

// On a node of several types, only a job that held the card tells.
bool may_be_of_type(const FaultEpisode& episode, const std::vector<GpuHolder>& jobs,
                    const std::vector<std::string>& types, const Site& site) {
    std::vector<std::string> known;
    for (const GpuHolder& holder : episode.fault.slurm_index ? jobs : std::vector<GpuHolder>{}) {
        known.insert(known.end(), holder.gpu ? 1 : 0, type_name(holder.type));
    }
    const bool is_told = !known.empty();
    for (const Site::Installed& installed : site.installed()) {
        if (!is_told && installed.cluster == episode.cluster && installed.node == episode.node) {
            known.push_back(type_name(installed.gpus.type));
        }
    }
    return known.empty() || any_among(known, types);
}

}  // namespace

Seconds CardFaults::time_out_of_service() const {
    std::vector<Window> times;
    std::ranges::transform(faults, std::back_inserter(times), &Entry::out_of_service);
    std::ranges::sort(times, {}, &Window::from);
    Seconds total = 0;
    Time counted_to = 0;
    for (const Window& time : times) {
        total += std::max<Seconds>(time.to - std::max(time.from, counted_to), 0);
        counted_to = std::max(counted_to, time.to);
    }
    return total;
}

std::vector<std::string> CardFaults::job_ids() const {
    std::vector<std::string> ids;
    for (const Entry& entry : faults) {
        std::ranges::transform(entry.jobs, std::back_inserter(ids), [](const GpuHolder& holder) {
            return holder.job.cluster + " " + display_id(holder.job);
        });
    }
    return distinct(std::move(ids));
}

std::vector<CardFaults> find_faults(History& history, const UsageFilter& filter, Window window,
                                    const UsageContext& context, Warnings& warnings) {
    std::vector<FaultEpisode> episodes = context.faults({}, warnings);
    std::ranges::stable_sort(episodes, {}, [](const FaultEpisode& episode) { return episode.fault.since; });
    const Time now = context.open_runs.now;
    const auto drained_by = [&](const FaultEpisode& episode) {
        return episode.drained ? Window{*episode.drained, end_of(episode.resumed, episode, now)}
                               : Window{0, 0};
    };
    const NameSet nodes(filter.nodes);
    std::erase_if(episodes, [&](const FaultEpisode& episode) {
        return !window.overlaps(episode.fault.since,
                                std::max(end_of(episode.cleared, episode, now), drained_by(episode).to)) ||
               !is_selected(filter.clusters, episode.cluster) || !nodes.selects(episode.node);
    });
    std::vector<NodeTime> times;
    for (const FaultEpisode& episode : episodes) {
        times.push_back({episode.cluster, episode.node, time_of_hits(episode, now)});
    }
    auto holders = find_holders_at(history, times, filter, context);
    std::map<std::vector<std::string>, CardFaults> cards;
    for (auto of_episode = holders.begin(); const FaultEpisode& episode : episodes) {
        const Window drained = drained_by(episode);
        std::vector<GpuHolder> jobs = jobs_hit(episode.fault, std::move(*of_episode++));
        if ((filter.picks_jobs() && jobs.empty()) ||
            (!filter.types.empty() && !may_be_of_type(episode, jobs, filter.types, context.site()))) {
            continue;
        }
        const GpuName& gpu = episode.fault.gpu;
        CardFaults& card = cards[gpu.uuid.empty() ? std::vector{episode.cluster, episode.node, gpu.bus_id}
                                                  : std::vector{gpu.uuid}];
        card.uuid = gpu.uuid;
        card.faults.push_back({episode,
                               {std::clamp(drained.from, window.from, window.to),
                                std::clamp(drained.to, window.from, window.to)},
                               std::move(jobs)});
    }
    std::vector<CardFaults> sorted;
    std::ranges::transform(cards, std::back_inserter(sorted),
                           [](auto& entry) { return std::move(entry.second); });
    std::ranges::stable_sort(sorted, std::greater{}, &CardFaults::time_out_of_service);
    return sorted;
}

}  // namespace gpu_report
