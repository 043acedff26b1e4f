#include "reporter/live/readings.h"

#include <algorithm>
#include <utility>

#include "reporter/gpu/exporters/telemetry.h"
#include "reporter/ledger/store/live_files.h"
#include "reporter/util/display_text.h"
#include "reporter/util/timed_task.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using ReadingsByNode = std::map<std::string, LiveReadings>;

ReadingsByNode ask_samplers(const std::string& cluster, const std::vector<Node*>& nodes,
                            std::chrono::milliseconds limit, const LiveOptions& options, Warnings& warnings) {
    std::vector<std::string> names;
    std::ranges::transform(nodes, std::back_inserter(names), &Node::name);
    try {
        return TimedTask<ReadingsByNode>([directory = options.state_dir.value(), cluster,
                                          names] { return read_live_readings(directory, cluster, names); },
                                         limit, options.state_dir_breakers.of("read the samplers' readings"))
            .get();
    } catch (const std::runtime_error& error) {
        warnings.push_back("no_readings_from_nodes_samplers"_msg(message_of(error)));
        return {};
    }
}

// A reading of the job before says nothing of this one.
void take_readings(const LiveReadings& sampled, const Cluster& cluster, Node& node) {
    for (const LiveReadings::Entry& entry : sampled.gpus) {
        const auto gpu = std::ranges::find(node.gpus, entry.index, &Gpu::index);
        const auto was_read = [&](size_t job) {
            return std::ranges::count(entry.jobs, cluster.jobs[job].info.id) > 0;
        };
        if (gpu != node.gpus.end() && gpu->is_allocated() &&
            (gpu->holders.empty() || std::ranges::any_of(gpu->holders, was_read)) &&
            (entry.reading.utilisation || !gpu->reading.utilisation)) {
            const Reading exported = std::exchange(gpu->reading, entry.reading);
            if (exported.has_activity() && !entry.reading.has_activity()) {
                gpu->reading.take_activity(exported);
                gpu->reading.has_exporters_activity = true;
            }
        }
    }
}

}  // namespace

void read_all_telemetry(const Cluster& cluster, const std::vector<Node*>& nodes, const TelemetryPlace& place,
                        const LiveOptions& options, Warnings& warnings) {
    if (nodes.empty()) {
        return;
    }
    const ReadingsByNode sampled =
        options.state_dir ? ask_samplers(cluster.name, nodes, place.timeout / 2, options, warnings)
                          : ReadingsByNode{};
    // An exporter also sees the GPUs that no job holds, which a sampler leaves alone.
    NodeProblems problems = place.asks_exporters ? read_telemetry(nodes, place)
                                                 : NodeProblems(nodes.size(), "no_sampler_runs_there"_msg);
    // The nodes on which an exporter makes up for the sampler.
    std::map<Message, std::vector<std::string>> failing;
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (const auto own = sampled.find(nodes[i]->name); own != sampled.end()) {
            take_readings(own->second, cluster, *nodes[i]);
            const auto lacks_use = [](const Gpu& gpu) {
                return gpu.is_allocated() && !gpu.reading.utilisation;
            };
            const Message& problem = own->second.problem;
            const Message& why = problem.empty() ? own->second.why_no_utilisation : problem;
            const bool is_missed =
                std::ranges::any_of(nodes[i]->gpus, lacks_use) || (!problem.empty() && !problems[i].empty());
            problems[i] = is_missed && !why.empty() ? "sampler"_msg(why) : Message();
            if (!is_missed && !problem.empty()) {
                failing[problem].push_back(nodes[i]->name);
            }
        }
    }
    warn_of_missing_telemetry(nodes, problems, warnings);
    for (const auto& [problem, names] : failing) {
        warnings.push_back(about(shorten(compress_hostlist(names), 60), "sampler"_msg(problem)));
    }
}

}  // namespace gpu_report
