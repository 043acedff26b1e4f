#include "reporter/live/poll.h"

#include <algorithm>
#include <future>
#include <utility>

#include "reporter/gpu/exporters/telemetry.h"
#include "reporter/hosts/poll.h"
#include "reporter/live/cluster_json.h"
#include "reporter/live/devices.h"
#include "reporter/live/limits.h"
#include "reporter/live/readings.h"
#include "reporter/live/sidecar_client.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/slurm/snapshot.h"
#include "reporter/slurm/ssh_client.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Clock = std::chrono::steady_clock;

// The local cluster first, then those of its slurmdbd.
std::vector<PollTarget> slurms_own_clusters(const PollRequest& request, Warnings& warnings) {
    LocalSlurm slurm(request.slurm_timeout);
    CommandResult answer = std::move(slurm.run({config_request()}).front());
    if (answer.outcome == CommandResult::Outcome::not_started &&
        (request.may_lack_slurm || !request.remotes.empty() || !request.hosts.empty())) {
        return {};
    }
    std::vector<PollTarget> targets;
    try {
        const SlurmConfig config = parse_config(output_of(config_request(), std::move(answer)));
        targets.push_back({config.cluster, true});
        const auto is_local = [&](const std::string& name) {
            return equals_ignoring_case(name, config.cluster);
        };
        const bool with_siblings = !std::ranges::all_of(request.clusters, is_local);
        for (const std::string& name :
             config.has_database&& with_siblings ? read_cluster_names(slurm) : std::vector<std::string>{}) {
            if (name != config.cluster) {
                targets.push_back({name});
            }
        }
    } catch (const SourceError& error) {
        if (targets.empty()) {
            targets.push_back({"local", true, {}, message_of(error)});
        } else {
            warnings.push_back("slurm_other_clusters_unknown"_msg(message_of(error)));
        }
    }
    return targets;
}

std::vector<PollTarget> known_targets(const PollRequest& request, Warnings& warnings) {
    std::vector<PollTarget> targets;
    if (!request.replay_from.empty()) {
        for (std::string& name : snapshot_clusters(request.replay_from)) {
            targets.push_back({std::move(name)});
        }
        return targets;
    }
    if (request.clusters.empty() && (request.hosts.empty() || is_on_path("scontrol"))) {
        targets.push_back({"local", true});
    } else if (request.clusters.empty() && request.site_sidecar) {
        targets.push_back({"local", false, request.site_sidecar});
    }
    for (const SshHost& host : request.hosts) {
        targets.push_back({host.alias, false, {}, {}, host});
    }
    if (request.clusters.empty()) {
        return targets;
    }
    for (const RemoteCluster& remote : request.remotes) {
        targets.push_back({remote.name, false, remote});
    }
    const auto is_known = [&](const std::string& name) {
        return std::ranges::any_of(
            targets, [&](const PollTarget& target) { return equals_ignoring_case(target.name, name); });
    };
    if (!std::ranges::all_of(request.clusters, is_known)) {
        for (PollTarget& target : slurms_own_clusters(request, warnings)) {
            // One config can serve several sites, each of which is then local to itself.
            std::erase_if(targets, [&](const PollTarget& other) {
                return target.is_local && !other.host && equals_ignoring_case(other.name, target.name);
            });
            if (target.is_local || !is_known(target.name)) {
                targets.push_back(std::move(target));
            }
        }
    }
    return targets;
}

std::unique_ptr<SlurmClient> client_for(const PollTarget& target, const PollRequest& request) {
    if (!request.replay_from.empty()) {
        return std::make_unique<ReplayedSlurm>(request.replay_from, target.name);
    }
    std::unique_ptr<SlurmClient> client;
    if (target.remote) {
        client = std::make_unique<SshSlurm>(*target.remote, request.slurm_timeout);
    } else {
        client = std::make_unique<LocalSlurm>(request.slurm_timeout, target.is_local ? "" : target.name);
    }
    if (request.snapshot_to.empty()) {
        return client;
    }
    return std::make_unique<RecordingSlurm>(std::move(client), request.snapshot_to, target.name,
                                            request.snapshot_keeps_names);
}

void add_telemetry(Cluster& cluster, const PollTarget& target, const PollRequest& request,
                   Clock::duration spent, Warnings& warnings) {
    TelemetryPlace place = request.telemetry.value();
    // The deadline is for the whole answer, but a slow controller cannot take more than half of it.
    place.timeout -= std::min(std::chrono::floor<std::chrono::milliseconds>(spent), place.timeout / 2);
    if (target.remote) {
        place.prometheus = target.remote->prometheus;
    }
    // A remote cluster's node addresses mean other machines, or none, on this network.
    if (!request.replay_from.empty() || (target.remote && place.prometheus.empty())) {
        warnings.push_back(target.remote ? "no_telemetry"_msg(target.name)
                                         : "snapshot_holds_no_telemetry"_msg());
        return;
    }
    request.cards->complete(cluster);
    std::vector<Node*> nodes;
    for (Node& node : cluster.nodes) {
        if (node.state.is_running() && request.wants_telemetry(node)) {
            nodes.push_back(&node);
        }
    }
    read_all_telemetry(cluster, nodes, place, target.is_local ? request.live : LiveOptions{}, warnings);
}

void keep_ledger_in_snapshot(const PollTarget& target, const PollRequest& request,
                             const std::optional<std::string>& state_dir, Cluster& cluster) {
    constexpr const char* k_name = "queue history";
    constexpr const char* k_layouts = "gpu layouts";
    if (!request.snapshot_to.empty() && state_dir) {
        add_recent_history(*state_dir, request.live.state_dir_breakers, cluster);
        save_in_snapshot(request.snapshot_to, target.name, k_name, history_to_json(cluster.history).print());
        save_in_snapshot(request.snapshot_to, target.name, k_layouts, layouts_text(cluster));
    } else if (const auto text = request.replay_from.empty()
                                     ? std::nullopt
                                     : read_from_snapshot(request.replay_from, target.name, k_name)) {
        cluster.history = history_from_json(parse_json(*text).get());
        add_layouts(read_from_snapshot(request.replay_from, target.name, k_layouts).value_or(""), cluster);
    }
}

Cluster read_target(const PollTarget& target, const PollRequest& request, SharedDeadline& shared_deadline,
                    PollResult& polled) {
    if (target.host) {
        Connection connection(*target.host, request.host_rules, &shared_deadline);
        return poll_host(connection, polled.warnings);
    }
    if (target.remote && !target.remote->url.empty()) {
        return SidecarClient::of_peer(*target.remote, request.slurm_timeout)
            .read_cluster(polled.warnings, polled.telemetry_warnings);
    }
    LiveOptions options = request.live;
    options.with_uuids = request.telemetry.has_value();
    if (!target.is_local) {
        options.state_dir.reset();
    }
    // A snapshot holds enough for any question, and needs no ledger.
    std::optional<std::string> state_dir;
    if (!request.snapshot_to.empty() || !request.replay_from.empty()) {
        options.jobs = JobQuery::planning;
        options.with_holders = true;
        options.suffices = nullptr;
        options.limits = std::max(options.limits, LimitQuery::if_they_decide_access);
        state_dir = std::exchange(options.state_dir, std::nullopt);
    }
    const auto began = Clock::now();
    Cluster cluster = read_live_cluster(*client_for(target, request), options, polled.warnings);
    keep_ledger_in_snapshot(target, request, state_dir, cluster);
    cluster.is_sibling = !target.is_local && !target.remote && request.replay_from.empty();
    if (request.telemetry) {
        add_telemetry(cluster, target, request, Clock::now() - began, polled.telemetry_warnings);
    }
    return cluster;
}

}  // namespace

std::vector<PollTarget> chosen_targets(const PollRequest& request, Warnings& warnings) {
    std::vector<PollTarget> known = known_targets(request, warnings);
    if (request.clusters.empty() || std::ranges::count(request.clusters, "all") > 0) {
        return known;
    }
    const bool list_is_whole =
        warnings.empty() && std::ranges::all_of(known, &Message::empty, &PollTarget::problem);
    std::vector<PollTarget> chosen;
    for (const std::string& name : request.clusters) {
        const auto has_name = [&](const PollTarget& target) {
            return equals_ignoring_case(target.name, name);
        };
        const auto target = std::ranges::find_if(known, has_name);
        if (target == known.end() && list_is_whole) {
            std::vector<std::string> names;
            std::ranges::transform(known, std::back_inserter(names), &PollTarget::name);
            throw unknown_cluster(name, names);
        }
        if (std::ranges::none_of(chosen, has_name)) {
            chosen.push_back(target != known.end() ? *target : PollTarget{name});
        }
    }
    return chosen;
}

InputError unknown_cluster(const std::string& name, const std::vector<std::string>& known) {
    return InputError{
        with_suggestion("there_no_cluster_in_slurm"_msg(quote(name), listed(known)), name, known)};
}

PollResult poll_cluster(const PollTarget& target, const PollRequest& request,
                        SharedDeadline& shared_deadline) {
    PollResult polled{target.name, nullptr, target.problem};
    try {
        if (target.problem.empty()) {
            Cluster cluster = read_target(target, request, shared_deadline, polled);
            shared_deadline.note_answer();
            cluster.name = target.name == "local" ? cluster.name : target.name;
            polled.name = cluster.name;
            polled.cluster = std::make_shared<const Cluster>(std::move(cluster));
        }
    } catch (const InputError&) {
        throw;
    } catch (const std::runtime_error& error) {
        polled = {target.name, nullptr, message_of(error)};
    }
    return polled;
}

std::optional<Limits> poll_limits(const PollTarget& target, const PollRequest& request,
                                  const Cluster& cluster, Warnings& warnings) {
    if (!cluster.config.has_database || (target.remote && !target.remote->url.empty())) {
        return std::nullopt;
    }
    const auto client = client_for(target, request);
    Limits limits = read_limits(*client, cluster.config, "");
    add_limit_use(*client, cluster, {.limits = LimitQuery::of_everyone, .with_fair_share = true}, limits,
                  warnings, true);
    return limits.associations.empty() ? std::nullopt : std::optional(std::move(limits));
}

PollResults poll_clusters(const PollRequest& request, Warnings& warnings) {
    const std::vector<PollTarget> targets = chosen_targets(request, warnings);
    if (!request.snapshot_to.empty()) {
        begin_snapshot(request.snapshot_to);
    }
    raise_open_file_limit();
    SharedDeadline shared_deadline(request.host_rules.patience);
    std::vector<std::future<PollResult>> looks;
    for (const PollTarget& target : targets) {
        looks.push_back(std::async(targets.size() > 1 ? std::launch::async : std::launch::deferred,
                                   poll_cluster, std::cref(target), std::cref(request),
                                   std::ref(shared_deadline)));
    }
    PollResults poll;
    for (std::future<PollResult>& look : looks) {
        poll.push_back(look.get());
    }
    return poll;
}

}  // namespace gpu_report
