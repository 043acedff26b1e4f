#include "reporter/checker/check_history.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <filesystem>

#include "reporter/diagnosis/suspects.h"
#include "reporter/gpu/fault_store.h"
#include "reporter/live/open_runs.h"
#include "reporter/query/history.h"
#include "reporter/util/file_system.h"
#include "reporter/util/subprocess.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {
namespace {

constexpr std::chrono::seconds k_patience{5};
constexpr Seconds k_look_back = 30 * k_day;

// slurmd gives its HealthCheckProgram no HOME.
std::string own_directory() {
    return environment_variable("HOME").empty() && environment_variable("XDG_STATE_HOME").empty()
               ? "/var/lib/gpu-report"
               : personal_state_dir();
}

std::vector<GpuHolder> recent_holders(const Settings& settings, const UsageFilter& filter) {
    const Time now = current_time();
    std::vector<GpuHolder> holders;
    read_history(
        QueryContext::unrestricted(settings), now, {},
        [&](History& history, const UsageContext& context, Warnings& warnings) {
            holders = find_holders(history, {{}, {}, filter, {now - k_look_back, now}}, context, warnings);
        });
    return holders;
}

void add_holder(const GpuHolder& holder, Finding& finding) {
    const std::optional<int> index = finding.fault.slurm_index;
    if (index && holder.gpu && holder.gpu->index != *index) {
        return;
    }
    if (is_open(holder.ending)) {
        if (std::ranges::count(finding.jobs_now, holder.job, &GpuHolder::job) == 0) {
            finding.jobs_now.push_back(holder);
        }
    } else if (finding.jobs_before.empty() || finding.jobs_before.front().end <= holder.end) {
        finding.jobs_before = {holder};
    }
}

}  // namespace

CheckHistory::CheckHistory(const Settings& settings, std::string cluster, Warnings& warnings)
    : m_settings(settings), m_cluster(std::move(cluster)), m_warnings(warnings) {}

template <typename Result>
std::optional<Result> CheckHistory::attempt(const Message& failure, std::function<Result()> work) {
    try {
        if (m_settings.state_dir && !m_has_failed) {
            return TimedTask<Result>(std::move(work), k_patience,
                                     m_settings.state_dir_breakers.of(std::string(failure.code())))
                .get();
        }
    } catch (const std::runtime_error& error) {
        m_has_failed = dynamic_cast<const TaskTimeout*>(&error) != nullptr;
        m_warnings.push_back(joined({failure, message_of(error)}, ": "));
    }
    return std::nullopt;
}

HealthByNode CheckHistory::load() {
    const auto read_shared = [directory = m_settings.state_dir, cluster = m_cluster] {
        Warnings replaced_soon;
        return read_health(directory.value(), cluster, replaced_soon);
    };
    HealthByNode nodes = attempt<HealthByNode>("cannot_read_findings"_msg(shared_directory()), read_shared)
                             .value_or(HealthByNode{});
    for (auto& [node, own] : read_health(own_directory(), m_cluster, m_warnings)) {
        if (NodeHealth& known = nodes[node]; known.checked <= own.checked) {
            known = std::move(own);
        }
    }
    return nodes;
}

void CheckHistory::save(const HealthByNode& nodes) {
    if (nodes.empty()) {
        return;
    }
    const auto share = [directory = m_settings.state_dir, cluster = m_cluster, nodes] {
        write_health(directory.value(), cluster, nodes);
        return true;
    };
    const bool is_shared = attempt<bool>("cannot_share_findings"_msg(shared_directory()), share).has_value();
    if (is_shared) {
        attempt<bool>("cannot_keep_fault_history"_msg(shared_directory()),
                      [directory = m_settings.state_dir, cluster = m_cluster, nodes] {
                          record_faults(directory.value(), cluster, nodes, std::time(nullptr));
                          return true;
                      });
    }
    const std::string own = own_directory();
    try {
        if (!is_shared) {
            std::filesystem::create_directories(own);
            write_health(own, m_cluster, nodes);
        } else if (own != m_settings.state_dir && path_exists(own + "/health")) {
            HealthByNode forgotten = nodes;
            std::ranges::for_each(forgotten, [](auto& entry) { entry.second = {}; });
            write_health(own, m_cluster, forgotten);
        }
    } catch (const std::runtime_error& error) {
        m_warnings.push_back("findings_cannot_be_kept"_msg(message_of(error)));
    }
}

std::map<std::string, LiveReadings> CheckHistory::samplers_of(const std::vector<const Node*>& nodes) {
    using ByNode = std::map<std::string, LiveReadings>;
    std::vector<std::string> names;
    std::ranges::transform(nodes, std::back_inserter(names), &Node::name);
    const auto read = [directory = m_settings.state_dir, cluster = m_cluster, names] {
        const AsOwner owner(directory.value());
        return read_live_readings(directory.value(), cluster, names);
    };
    return names.empty()
               ? ByNode{}
               : attempt<ByNode>("cannot_read_samplers"_msg(shared_directory()), read).value_or(ByNode{});
}

const std::vector<HeldGpu>& CheckHistory::devices_of(const std::string& node) {
    if (!m_devices) {
        m_devices = attempt<OpenRuns>("cannot_read_ledger_in"_msg(shared_directory()),
                                      [directory = m_settings.state_dir] {
                                          return read_open_runs(directory.value(), {}, true);
                                      })
                        .value_or(OpenRuns{})
                        .devices;
    }
    return m_devices.value()[{m_cluster, node}];
}

void CheckHistory::add_suspects(std::vector<NodeCheck>& nodes) {
    const auto find = [settings = m_settings, cluster = m_cluster] {
        const Time now = current_time();
        std::vector<Suspect> suspects;
        UsageFilter filter;
        filter.clusters = {cluster};
        read_history(QueryContext::unrestricted(settings), now, {},
                     [&](History& history, const UsageContext& context, Warnings&) {
                         suspects = find_suspects(history, filter, {now - 30 * k_day, now}, context);
                     });
        return suspects;
    };
    for (const Suspect& suspect : attempt<std::vector<Suspect>>("cannot_look_for_suspects"_msg, find)
                                      .value_or(std::vector<Suspect>{})) {
        if (const auto node = std::ranges::find(nodes, suspect.node, &NodeCheck::name); node != nodes.end()) {
            node->notes.push_back(describe(suspect));
        }
    }
}

void CheckHistory::add_jobs(std::vector<NodeCheck>& nodes) {
    UsageFilter filter;
    filter.clusters = {m_cluster};
    for (const NodeCheck& node : nodes) {
        if (node.is_sick()) {
            filter.nodes.push_back(node.name);
        }
    }
    const auto holders =
        filter.nodes.empty()
            ? std::nullopt
            : attempt<std::vector<GpuHolder>>(
                  "cannot_read_ledger_in"_msg(shared_directory()),
                  [settings = m_settings, filter] { return recent_holders(settings, filter); });
    if (!holders) {
        return;
    }
    for (NodeCheck& node : nodes) {
        for (Finding& finding : node.findings) {
            finding.jobs_are_known = node.is_sick();
            for (const GpuHolder& holder : *holders) {
                if (holder.node == node.name) {
                    add_holder(holder, finding);
                }
            }
        }
    }
}

}  // namespace gpu_report
