#include "reporter/gpu/fault_store.h"

#include <fmt/core.h>
#include <algorithm>
#include <cerrno>
#include <set>

#include "reporter/util/file_system.h"
#include "reporter/util/parallel.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

namespace {

constexpr size_t k_largest_history = 64 << 20;

std::optional<std::vector<FaultEpisode>> episodes_in(const std::string& text) {
    const JsonTree file = parse_json(text);
    if (number_in(file.get(), "v") != 1) {
        return std::nullopt;
    }
    std::vector<FaultEpisode> episodes;
    for (const cJSON* item : items_in(file.get(), "faults")) {
        const auto time = [&](const char* key) {
            const auto found = number_in(item, key, k_max_time);
            return found > 0 ? found : std::nullopt;
        };
        episodes.push_back({std::string(text_in(file.get(), "cluster")),
                            std::string(text_in(file.get(), "node")), fault_from_json(item), time("cleared"),
                            time("drained"), time("resumed"), time("checked").value_or(0)});
    }
    return episodes;
}

std::string history_text(const std::vector<FaultEpisode>& episodes) {
    Json faults = Json::array();
    for (const FaultEpisode& episode : episodes) {
        faults.add(fault_to_json(episode.fault)
                       .set("cleared", episode.cleared)
                       .set("drained", episode.drained)
                       .set("resumed", episode.resumed)
                       .set("checked", episode.last_checked));
    }
    return Json::object()
               .set("v", 1)
               .set("cluster", episodes.front().cluster)
               .set("node", episodes.front().node)
               .set("faults", faults)
               .print() +
           "\n";
}

// Returns whether the episode was still going on.
bool follow(FaultEpisode& episode, const NodeHealth& health, std::vector<Fault>& new_faults, Time now) {
    if (episode.cleared && (!episode.drained || episode.resumed)) {
        return false;
    }
    const auto same = std::ranges::find_if(new_faults, [&](const Fault& fault) {
        return fault.is_same_as(episode.fault) && fault.since == episode.fault.since;
    });
    if (!episode.cleared && same != new_faults.end()) {
        episode.fault = *same;
        new_faults.erase(same);
        episode.drained = !episode.drained && health.was_drained ? now : episode.drained;
    } else if (!episode.cleared) {
        episode.cleared = now;
    }
    // A node that an admin keeps drained after the fault is no longer out of service for it.
    if (episode.drained && !episode.resumed &&
        (!health.was_drained || (episode.cleared && health.drain_reason.empty()))) {
        episode.resumed = now;
    }
    episode.last_checked = now;
    return true;
}

}  // namespace

void record_faults(const std::string& state_dir, const std::string& cluster, const HealthByNode& nodes,
                   Time now) {
    const AsOwner owner(state_dir);
    const StateDirectory directory = StateDirectory(state_dir).enter("faults").enter(file_name_for(cluster));
    for (const auto& [node, health] : nodes) {
        const std::string name = file_name_for(node) + ".json";
        const auto text = read_file(directory.fd(), name, k_largest_history);
        auto episodes =
            !text && errno == ENOENT ? std::vector<FaultEpisode>{} : episodes_in(text.value_or(""));
        if (!episodes) {
            throw SourceError("fault_history_damaged"_msg(fmt::format("{}/{}", directory.path(), name)));
        }
        std::vector<Fault> new_faults = health.faults;
        const bool has_open = std::ranges::count_if(*episodes, [&, &known = health](FaultEpisode& episode) {
                                  return follow(episode, known, new_faults, now);
                              }) > 0;
        for (const Fault& fault : new_faults) {
            episodes->push_back(
                {cluster, node, fault, {}, health.was_drained ? std::optional(now) : std::nullopt, {}, now});
        }
        if (has_open || !new_faults.empty()) {
            directory.replace_file(name, history_text(*episodes));
        }
    }
}

std::vector<FaultEpisode> read_fault_history(const std::string& state_dir,
                                             const std::vector<std::string>& nodes, Warnings& warnings) {
    std::vector<FaultEpisode> all;
    std::set<std::string> wanted;
    std::ranges::for_each(nodes,
                          [&](const std::string& node) { wanted.insert(file_name_for(node) + ".json"); });
    std::vector<std::string> paths;
    for (const std::string& cluster : names_in_directory(state_dir + "/faults")) {
        const std::string directory = fmt::format("{}/faults/{}/", state_dir, cluster);
        for (const std::string& name : names_in_directory(directory)) {
            if (wanted.empty() || wanted.contains(name)) {
                paths.push_back(directory + name);
            }
        }
    }
    std::vector<std::optional<std::vector<FaultEpisode>>> found(paths.size());
    for_each_in_parallel(paths.size(), k_lanes, [&](size_t i) {
        found[i] = episodes_in(read_file(paths[i], k_largest_history).value_or(""));
    });
    for (size_t i = 0; i < paths.size(); ++i) {
        if (auto& episodes = found[i]) {
            std::ranges::move(*episodes, std::back_inserter(all));
        } else if (paths[i].ends_with(".json")) {
            warnings.push_back("faults_in_left_out_because"_msg(paths[i]));
        }
    }
    return all;
}

}  // namespace gpu_report
