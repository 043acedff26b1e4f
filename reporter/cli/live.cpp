#include "reporter/cli/live.h"

#include <unistd.h>

#include <algorithm>

#include "reporter/questions/names.h"
#include "reporter/support/accounts.h"

namespace gpu_report {
namespace {

void hide_others(Cluster& cluster) {
    for (Node& node : cluster.nodes) {
        for (Gpu& gpu : node.gpus) {
            std::erase_if(gpu.holders,
                          [&](size_t job) { return cluster.jobs[job].info.user != cluster.caller.user; });
        }
    }
}

}  // namespace

NodeFilter node_filter(const Invocation& call) {
    return {call.arguments.types, call.arguments.partitions, call.nodes()};
}

bool shows_only_mine(const Invocation& call) {
    return call.arguments.only_mine ||
           (call.settings.only_mine && getuid() != 0 && !is_listed(current_user(), call.settings.admins));
}

Look::Look(const Invocation& call, const LiveOptions& options, bool with_telemetry, Warnings& warnings,
           const std::function<void(LiveReports&)>& with_all_holders) {
    const NodeFilter filter = node_filter(call);
    const NameSet wanted(filter.nodes);
    SurveyRequest request{call.arguments.clusters,
                          call.settings.remotes,
                          call.settings.slurm_timeout,
                          options,
                          {},
                          [&](const Node& node) { return wanted.selects(node.name); },
                          call.arguments.snapshot,
                          call.arguments.replay};
    request.live.state_dir = call.settings.state_dir;
    if (with_telemetry) {
        request.telemetry = call.settings.telemetry;
    }
    m_survey = take_survey(request, warnings);

    std::vector<const Cluster*> clusters;
    for (const Cluster& cluster : m_survey.clusters) {
        clusters.push_back(&cluster);
        reports.clusters.push_back(find_free(cluster, filter));
    }
    for (const auto& [name, problem] : m_survey.unreachable) {
        reports.unreachable.emplace_back(name, problem);
    }
    // A cluster that did not answer may have what the others lack.
    if (reports.unreachable.empty()) {
        check_filter(filter, clusters);
    }
    std::ranges::stable_sort(reports.clusters, std::greater{},
                             [](const FreeReport& report) { return report.counts.free; });
    if (with_all_holders) {
        with_all_holders(reports);
    }
    if (shows_only_mine(call)) {
        std::ranges::for_each(m_survey.clusters, hide_others);
    }
}

}  // namespace gpu_report
