#include "reporter/live/live_cluster.h"

#include <future>
#include <utility>

#include "reporter/gpu/health_store.h"
#include "reporter/live/devices.h"
#include "reporter/live/holders.h"
#include "reporter/live/limits.h"
#include "reporter/live/placement.h"
#include "reporter/slurm/pending_details.h"
#include "reporter/slurm/sacctmgr.h"
#include "reporter/slurm/scontrol.h"
#include "reporter/util/timed_task.h"

namespace gpu_report {
namespace {

constexpr std::chrono::milliseconds k_health_wait{500};
constexpr std::chrono::milliseconds k_ledger_wait{2000};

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

void add_health(TimedTask<std::pair<HealthByNode, Warnings>>& health, Cluster& cluster, Warnings& warnings) {
    try {
        const auto [nodes, damage] = health.get();
        apply_health(nodes, cluster);
        std::ranges::copy(damage, std::back_inserter(warnings));
    } catch (const std::runtime_error& error) {
        warnings.push_back("sick_gpu_may_be_shown"_msg(message_of(error)));
    }
}

void add_topology(SlurmClient& client, bool for_fit, Cluster& cluster) {
    const bool with_blocks = std::ranges::any_of(cluster.partitions, &Partition::whole_blocks);
    std::string text;
    try {
        text = with_blocks || (for_fit && cluster.config.has_switches)
                   ? client.ask({topology_request()}).front()
                   : "";
    } catch (const SourceError&) {  // NOLINT(bugprone-empty-catch): blocks that are unknown get a caveat
    }
    add_fabrics(parse_fabrics(text), cluster);
    if (with_blocks) {
        add_blocks(parse_blocks(text), cluster);
    }
}

// Whether the jobs that run can keep a new one from idle GPUs, or give way to it.
bool depends_on_running_jobs(const Cluster& cluster) {
    return cluster.config.preempts || (cluster.limits && cluster.config.enforces_limits);
}

// Asks Slurm in as few rounds as it can, and reads the state directory while Slurm works on its answers.
class ClusterReader {
public:
    ClusterReader(SlurmClient& client, const LiveOptions& options, Warnings& warnings)
        : m_client(client), m_token(client.token()), m_options(options), m_warnings(warnings) {}

    Cluster read() {
        ask_first();
        const bool with_cores = m_options.jobs && (m_options.with_holders || !m_options.plans()) &&
                                needs_job_cores(m_cluster, m_options.plans());
        const bool has_all_jobs = m_options.jobs && !m_options.suffices && m_options.jobs != JobQuery::queued;
        if (!has_all_jobs &&
            (with_cores || (m_options.limits != LimitQuery::none && depends_on_running_jobs(m_cluster)))) {
            add_running_jobs();
        }
        const bool is_enough = m_options.suffices && !with_cores && suffices();
        if (m_options.suffices && !is_enough) {
            begin_with_ledger();
            m_excluded = ask_for_excluded_nodes();
            add_running_jobs();
        }
        if (m_options.jobs && !is_enough) {
            add_holders(with_cores);
            add_pending_details();
        }
        add_layouts_and_health();
        m_cluster.lacks_jobs = m_options.lists_queue() && lacks_jobs(m_client, m_cluster);
        return std::move(m_cluster);
    }

private:
    std::unique_ptr<TimedTask<OpenRuns>> ask_ledger(const LiveNeeds& needs, bool with_devices,
                                                    std::chrono::milliseconds limit) const {
        return std::make_unique<TimedTask<OpenRuns>>(
            [directory = m_options.state_dir.value(), needs, with_devices] {
                return read_open_runs(directory, needs, with_devices);
            },
            limit, m_options.state_dir_breakers.of("read the open runs"));
    }

    void begin_with_ledger() {
        if (m_options.jobs && m_options.state_dir) {
            m_recorded = ask_ledger(
                {.jobs = m_options.jobs, .with_holders = m_options.with_holders}, m_options.with_uuids,
                m_options.with_holders || m_options.plans() ? k_ledger_wait : k_health_wait);
        }
    }

    std::future<std::map<JobId, std::string>> ask_for_excluded_nodes() {
        const bool is_missing =
            m_options.plans() && !m_cluster.config.is_at_least("24.05") && m_client.format() >= 3;
        return is_missing ? std::async(std::launch::async, read_excluded_nodes, std::ref(m_client))
                          : std::future<std::map<JobId, std::string>>();
    }

    // The jobs come first, then perhaps their details.
    std::vector<SlurmRequest> job_requests() const {
        std::vector<SlurmRequest> requests;
        if (m_options.jobs) {
            requests.push_back(
                jobs_request(*m_options.jobs, m_token, m_options.suffices ? JobPart::pending : JobPart::all));
            if (m_options.with_holders && !m_options.state_dir && !m_options.suffices) {
                requests.push_back(job_details_request(m_token));
            }
        }
        return requests;
    }

    std::vector<Job> jobs_in(std::vector<std::string> answers, const std::string& cluster) {
        const JobQuery query = m_client.format() == 1   ? JobQuery::first_snapshot
                               : m_client.format() == 2 ? JobQuery::second_snapshot
                                                        : m_options.jobs.value_or(JobQuery::holders);
        m_details = answers.size() > 1 ? std::optional(std::move(answers[1])) : std::nullopt;
        return answers.empty() ? std::vector<Job>{} : parse_jobs(answers[0], query, m_token, cluster);
    }

    void ask_first() {
        if (!m_options.suffices) {
            begin_with_ledger();
        }
        // The jobs take longest. For a whole queue, more is asked as soon as the config has told the release.
        const bool is_whole_queue = m_options.plans() && !m_options.suffices;
        auto of_queue = std::async(is_whole_queue ? std::launch::async : std::launch::deferred,
                                   [this] { return m_client.ask(job_requests()); });
        std::vector<SlurmRequest> requests = is_whole_queue ? std::vector<SlurmRequest>{} : job_requests();
        const size_t first = requests.size();
        requests.insert(requests.end(), {nodes_request(), config_request(), partitions_request(),
                                         reservations_request(), caller_request()});
        std::vector<std::string> answers = m_client.ask(requests);
        Cluster& cluster = m_cluster;
        cluster.time = m_client.now();
        cluster.config = parse_config(answers[first + 1]);
        cluster.name = cluster.config.cluster;
        begin_with_health();
        if (is_whole_queue) {
            m_excluded = ask_for_excluded_nodes();
        }
        auto jobs = std::async(std::launch::async, [&, name = cluster.name] {
            const auto own = std::make_move_iterator(answers.begin());
            return jobs_in(
                is_whole_queue ? of_queue.get() : std::vector(own, own + static_cast<ptrdiff_t>(first)),
                name);
        });
        cluster.nodes = parse_nodes(answers[first], m_warnings, NodeChoice::all);
        cluster.partitions = parse_partitions(answers[first + 2]);
        cluster.reservations = parse_reservations(answers[first + 3]);
        cluster.caller = parse_caller(answers[first + 4]);
        cluster.lacks_reservations =
            cluster.config.reservations_are_private && !cluster.is_admin(cluster.caller.user);
        add_hidden_nodes(cluster);
        if (!cluster.hidden_nodes.empty()) {
            m_warnings.push_back(hidden_nodes_text(cluster));
        }
        add_totals(cluster);
        add_unlisted_cores(cluster);
        add_topology(m_client, m_options.plans(), cluster);
        std::erase_if(cluster.nodes, [](const Node& node) { return node.gpus.empty(); });
        // Those are needed with the limits, so Slurm is asked for both at once.
        if ((m_options.suffices || m_options.jobs == JobQuery::queued) && cluster.config.enforces_limits &&
            (m_options.limits > LimitQuery::if_they_decide_access || needs_associations(cluster))) {
            m_running = ask_for_running_jobs();
        }
        add_limits(m_client, m_options, cluster, m_warnings);
        cluster.jobs = jobs.get();
        cluster.time = m_client.now();  // so that no job has started later
    }

    std::future<std::vector<Job>> ask_for_running_jobs() {
        return std::async(std::launch::async, [this, name = m_cluster.name] {
            return parse_jobs(
                m_client.ask({jobs_request(JobQuery::planning, m_token, JobPart::running)}).front(),
                JobQuery::planning, m_token, name);
        });
    }

    void add_running_jobs() {
        if (std::exchange(m_has_running_jobs, true)) {
            return;
        }
        std::vector<Job> running = (m_running.valid() ? std::move(m_running) : ask_for_running_jobs()).get();
        std::vector<Job> all;
        // One that has started in between is in both lists.
        std::set_union(std::make_move_iterator(running.begin()), std::make_move_iterator(running.end()),
                       std::make_move_iterator(m_cluster.jobs.begin()),
                       std::make_move_iterator(m_cluster.jobs.end()), std::back_inserter(all),
                       [](const Job& a, const Job& b) { return a.info.id < b.info.id; });
        m_cluster.jobs = std::move(all);
    }

    bool suffices() {
        add_layouts_and_health();
        return m_options.suffices(m_cluster);
    }

    // A ledger that fails is told of only where it would have named holders. The lack of its history shows as
    // unknown.
    OpenRuns take(TimedTask<OpenRuns>& recorded, bool tells_of_failure) {
        OpenRuns runs;
        try {
            runs = recorded.get();
        } catch (const SourceError& error) {
            runs.warnings.push_back("answering_without_ledger"_msg(message_of(error)));
            m_is_ledger_silent = true;
        }
        if (tells_of_failure) {
            std::ranges::copy(runs.warnings, std::back_inserter(m_warnings));
        }
        return runs;
    }

    void add_holders(bool with_cores) {
        const OpenRuns runs = m_recorded ? take(*m_recorded, m_options.with_holders) : OpenRuns{};
        if (const auto history = runs.histories.find(m_cluster.name); history != runs.histories.end()) {
            m_cluster.history = history->second;
        }
        add_devices(runs, m_cluster);
        add_layouts_and_health();
        Holders holders(m_cluster);
        holders.take_from(runs);
        if (with_cores || (m_options.with_holders && holders.are_incomplete())) {
            const auto by_job =
                parse_job_details(m_details ? *m_details : m_client.ask({job_details_request(m_token)})[0],
                                  m_token, m_cluster.jobs);
            holders.take_from(by_job);
            if (with_cores) {
                add_job_cores(by_job, m_cluster);
            }
        }
    }

    void add_pending_details() {
        try {
            for (auto& [id, nodes] : m_excluded.valid() ? m_excluded.get() : std::map<JobId, std::string>{}) {
                if (const Job* job = find_job(m_cluster.jobs, id)) {
                    m_cluster.jobs[static_cast<size_t>(job - m_cluster.jobs.data())].request.excluded_nodes =
                        nodes;
                }
            }
            if (m_options.plans() && m_client.format() >= 3) {
                add_array_throttles(m_client, m_cluster.jobs);
            }
        } catch (const SourceError& error) {
            m_warnings.push_back("starts_may_be_too_early"_msg(message_of(error)));
        }
    }

    void begin_with_health() {
        if (m_options.state_dir) {
            m_health.emplace(
                [directory = *m_options.state_dir, name = m_cluster.name] {
                    Warnings damage;
                    HealthByNode nodes = read_health(directory, name, damage);
                    return std::pair(std::move(nodes), std::move(damage));
                },
                k_health_wait, m_options.state_dir_breakers.of("read the health findings"));
        }
    }

    // Once. A fault names its GPU by index, so the layouts come first.
    void add_layouts_and_health() {
        if (!m_health) {
            return;
        }
        const bool has_devices = m_options.with_uuids && m_recorded;
        const bool needs_layouts = !has_devices && std::ranges::any_of(m_cluster.nodes, &Node::lacks_layout);
        if (!m_is_ledger_silent && (needs_layouts || m_options.with_gpu_memory)) {
            const LiveNeeds needs{.with_holders = false, .with_gpu_memory = m_options.with_gpu_memory};
            add_devices(
                take(*ask_ledger(needs, needs_layouts, needs.with_gpu_memory ? k_ledger_wait : k_health_wait),
                     false),
                m_cluster);
        }
        add_health(*m_health, m_cluster, m_warnings);
        m_health.reset();
    }

    SlurmClient& m_client;
    const std::string& m_token;
    const LiveOptions& m_options;
    Warnings& m_warnings;
    Cluster m_cluster;
    std::unique_ptr<TimedTask<OpenRuns>> m_recorded;
    std::optional<TimedTask<std::pair<HealthByNode, Warnings>>> m_health;
    std::future<std::map<JobId, std::string>> m_excluded;
    std::future<std::vector<Job>> m_running;
    std::optional<std::string> m_details;
    bool m_has_running_jobs = false;
    bool m_is_ledger_silent = false;
};

}  // namespace

void add_recent_history(const std::string& state_dir, const CircuitBreakers& breakers, Cluster& cluster) {
    TimedTask<OpenRuns> task(
        [state_dir] {
            return read_open_runs(state_dir, {.jobs = JobQuery::planning, .with_holders = false}, true);
        },
        k_ledger_wait, breakers.of("read the open runs"));
    try {
        OpenRuns runs = task.get();
        cluster.history = runs.histories[cluster.name];
        add_devices(runs, cluster);
    } catch (const SourceError&) {  // NOLINT(bugprone-empty-catch): what they would tell shows as unknown
    }
}

Cluster read_live_cluster(SlurmClient& client, const LiveOptions& options, Warnings& warnings) {
    return ClusterReader(client, options, warnings).read();
}

}  // namespace gpu_report
