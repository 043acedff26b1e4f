#include "reporter/live/live_cluster.h"

#include <future>

#include "reporter/gpu/health_store.h"
#include "reporter/live/holders.h"
#include "reporter/live/placement.h"
#include "reporter/slurm/limit_use.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {
namespace {

constexpr std::chrono::milliseconds k_health_wait{500};
constexpr std::chrono::milliseconds k_ledger_wait{2000};

// Without holders, it only adds to the history, whose lack the answer shows as unknown.
void add_recorded(TimedTask<OpenRuns>& recorded, Cluster& cluster, Holders* holders, Warnings& warnings) {
    OpenRuns runs;
    try {
        runs = recorded.get();
    } catch (const SourceError& error) {
        runs.warnings.push_back(k_without_ledger + std::string(error.what()));
    }
    cluster.history = std::move(runs.histories[cluster.name]);
    if (holders != nullptr) {
        holders->take_from(runs);
        std::ranges::copy(runs.warnings, std::back_inserter(warnings));
    }
}

// Operators see all jobs. Coordinators see those of some other users too, so only slurmdbd can tell.
bool lacks_jobs(SlurmClient& client, const Cluster& cluster) {
    const std::string& user = cluster.caller.user;
    if (!cluster.config.jobs_are_private || user == "root" || user == cluster.config.slurm_user) {
        return false;
    }
    try {
        return std::ranges::all_of(cluster.jobs, [&](const Job& job) { return job.info.user == user; }) ||
               !cluster.config.has_database || !is_operator(client, user);
    } catch (const SourceError&) {
        return true;
    }
}

void add_limits(SlurmClient& client, const LiveNeeds& needs, Cluster& cluster, Warnings& warnings) {
    const bool is_for_access = needs.limits == LimitQuery::if_they_decide_access;
    if (!cluster.config.has_database || needs.limits == LimitQuery::none ||
        (is_for_access && !needs_associations(cluster))) {
        return;
    }
    try {
        Limits limits = read_limits(client, cluster.name, cluster.caller.user);
        if (limits.associations.empty()) {
            throw SourceError("slurmdbd shows you no associations");
        }
        // Newer releases of Slurm hide even the accounts above the caller.
        if (limits.is_partial && limits.find("root", "", "") == nullptr && !is_for_access) {
            warnings.emplace_back(
                "the limits of your accounts were not checked, because slurmdbd hides them "
                "(PrivateData=users)");
        }
        cluster.limits = std::move(limits);
    } catch (const SourceError& error) {
        warnings.push_back((is_for_access ? "your accounts and QOS, which may give you reserved GPUs,"
                                          : "QOS and association limits") +
                           std::string(" were not checked: ") + error.what());
    }
    if (cluster.limits && !is_for_access) {
        add_limit_use(client, cluster, needs, *cluster.limits, warnings);
    }
}

void add_health(TimedTask<std::pair<HealthByNode, Warnings>>& health, Cluster& cluster, Warnings& warnings) {
    try {
        const auto [nodes, damage] = health.get();
        apply_health(nodes, cluster);
        std::ranges::copy(damage, std::back_inserter(warnings));
    } catch (const std::runtime_error& error) {
        warnings.push_back(
            std::string("a sick GPU may be shown as free, because the state directory failed: ") +
            error.what());
    }
}

void add_topology(SlurmClient& client, Cluster& cluster) {
    if (std::ranges::none_of(cluster.partitions, &Partition::whole_blocks)) {
        return;
    }
    std::string text;
    try {
        text = client.ask({topology_request()}).front();
    } catch (const SourceError&) {  // NOLINT(bugprone-empty-catch): blocks that are unknown get a caveat
    }
    add_blocks(parse_blocks(text), cluster);
}

}  // namespace

QueueHistory read_recent_history(const std::string& state_dir, const std::string& cluster,
                                 const CircuitBreakers& breakers) {
    TimedTask<OpenRuns> task(
        [state_dir] {
            return read_open_runs(state_dir, {.jobs = JobQuery::planning, .with_holders = false}, false);
        },
        k_ledger_wait, breakers.of("read the open runs"));
    try {
        return task.get().histories[cluster];
    } catch (const SourceError&) {
        return {};
    }
}

void add_limit_use(SlurmClient& client, const Cluster& cluster, const LiveNeeds& needs, Limits& limits,
                   Warnings& warnings, bool is_for_viewers) {
    const auto counts_minutes = [](const auto& holder) {
        return !holder.limits.minutes.empty() || !holder.limits.running_minutes.empty();
    };
    const std::string user = needs.limits == LimitQuery::of_everyone ? "" : cluster.caller.user;
    // Hidden jobs or associations leave too little to count an account's jobs by, and the sidecar may hide
    // both.
    const bool may_lack_jobs = cluster.config.jobs_are_private || limits.is_partial || is_for_viewers;
    try {
        if (cluster.config.enforces_limits && !client.is_of_first_release() &&
            (may_lack_jobs || std::ranges::any_of(limits.associations, counts_minutes) ||
             std::ranges::any_of(limits.qos, counts_minutes))) {
            read_limit_use(client, distinct(limits.accounts_of(user)), limits);
        }
    } catch (const SourceError& error) {
        warnings.push_back(std::string("it is not known how much of the limits has been used: ") +
                           error.what());
    }
    try {
        if (needs.with_fair_share && cluster.config.has_fair_share) {
            read_fair_shares(client, user, limits);
        }
    } catch (const SourceError& error) {
        warnings.push_back(std::string("the fair-share is not known: ") + error.what());
    }
}

Cluster read_live_cluster(SlurmClient& client, const LiveOptions& options, Warnings& warnings) {
    const std::string& token = client.token();
    // The slowest go first.
    std::vector<SlurmRequest> requests;
    const bool with_holders = options.jobs && options.with_holders;
    if (with_holders && !options.state_dir) {
        requests.push_back(job_details_request(token));
    }
    if (options.jobs) {
        requests.push_back(jobs_request(*options.jobs, token));
    }
    const size_t first = requests.size();
    requests.insert(requests.end(), {nodes_request(), config_request(), partitions_request(),
                                     reservations_request(), caller_request()});

    // The ledger is read while Slurm works on its answers.
    std::optional<TimedTask<OpenRuns>> recorded;
    if (options.jobs && options.state_dir) {
        recorded.emplace(
            [directory = *options.state_dir, needs = LiveNeeds(options), with_uuids = options.with_uuids] {
                return read_open_runs(directory, needs, with_uuids);
            },
            with_holders || options.plans() ? k_ledger_wait : k_health_wait,
            options.state_dir_breakers.of("read the open runs"));
    }
    std::vector<std::string> answers = client.ask(requests);
    Cluster cluster;
    cluster.time = client.now();
    cluster.config = parse_config(answers[first + 1]);
    cluster.name = cluster.config.cluster;
    std::optional<TimedTask<std::pair<HealthByNode, Warnings>>> health;
    if (options.state_dir) {
        health.emplace(
            [directory = *options.state_dir, name = cluster.name] {
                Warnings damage;
                HealthByNode nodes = read_health(directory, name, damage);
                return std::pair(std::move(nodes), std::move(damage));
            },
            k_health_wait, options.state_dir_breakers.of("read the health findings"));
    }
    auto jobs = std::async(std::launch::async, [&] {
        return options.jobs
                   ? parse_jobs(answers[first - 1],
                                client.is_of_first_release() ? JobQuery::first_snapshot : *options.jobs,
                                token, cluster.name)
                   : std::vector<Job>{};
    });
    cluster.nodes = parse_nodes(answers[first], warnings, NodeChoice::all);
    cluster.partitions = parse_partitions(answers[first + 2]);
    cluster.reservations = parse_reservations(answers[first + 3]);
    cluster.caller = parse_caller(answers[first + 4]);
    add_hidden_nodes(cluster);
    if (!cluster.hidden_nodes.empty()) {
        warnings.push_back(hidden_nodes_text(cluster));
    }
    add_totals(cluster);
    add_unlisted_cores(cluster);
    add_topology(client, cluster);
    std::erase_if(cluster.nodes, [](const Node& node) { return node.gpus.empty(); });
    cluster.jobs = jobs.get();

    std::optional<std::string> details;
    if (with_holders && !options.state_dir) {
        details = std::move(answers[0]);
    }
    const bool with_cores = (with_holders || !options.plans()) && needs_job_cores(cluster, options.plans());
    if (with_cores && !with_holders) {
        auto more = client.ask({job_details_request(token), jobs_request(JobQuery::overview, token)});
        details = std::move(more[0]);
        cluster.jobs = parse_jobs(more[1], JobQuery::overview, token, cluster.name);
    }

    Holders holders(cluster);
    if (recorded) {
        add_recorded(*recorded, cluster, with_holders ? &holders : nullptr, warnings);
    }
    if (with_cores || (with_holders && holders.are_incomplete())) {
        if (!details) {
            details = std::move(client.ask({job_details_request(token)})[0]);
        }
        const auto by_job = parse_job_details(*details, token, cluster.jobs);
        holders.take_from(by_job);
        if (with_cores) {
            add_job_cores(by_job, cluster);
        }
    }
    if (health) {
        add_health(*health, cluster, warnings);
    }
    cluster.lacks_jobs = options.lists_queue() && lacks_jobs(client, cluster);
    add_limits(client, options, cluster, warnings);
    return cluster;
}

}  // namespace gpu_report
