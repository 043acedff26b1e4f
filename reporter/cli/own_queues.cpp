#include "reporter/cli/own_queues.h"

#include <algorithm>
#include <filesystem>

#include "reporter/hosts/queue_ledger.h"
#include "reporter/model/names.h"
#include "reporter/util/log.h"
#include "reporter/util/path.h"

namespace gpu_report {

CollectedQueues collect_queue_jobs(const std::vector<std::string>& clusters, Settings settings) {
    std::vector<SshHost> hosts = settings.hosts;
    std::erase_if(hosts, [&](const SshHost& host) {
        return host.queue_dir.empty() || !(is_selected(clusters, host.alias) || clusters.front() == "all");
    });
    Warnings warnings;
    record_queues(settings, hosts, warnings);

    const bool has_no_other = !settings.state_dir && settings.sidecar_url.empty();
    const bool names_only_hosts = hosts.size() == clusters.size() && std::ranges::count(clusters, "all") == 0;
    if (!hosts.empty() && (has_no_other || names_only_hosts)) {
        std::error_code reported_on_use;
        std::filesystem::create_directories(as_path(settings.state_dir.emplace(queue_state_dir(settings))),
                                            reported_on_use);
        settings.sidecar_url.clear();
    } else if (!hosts.empty() && !settings.sidecar_url.empty()) {
        log_note("sidecar_lacks_own_queues"_msg);
        warnings.clear();
    }
    return {std::move(settings), std::move(warnings)};
}

}  // namespace gpu_report
