#include "reporter/sources/live/live_cluster.h"

#include <future>

#include "reporter/sources/live/holders.h"
#include "reporter/sources/slurm/sacctmgr.h"
#include "reporter/sources/slurm/scontrol.h"

namespace gpu_report {
namespace {

void add_limits(SlurmClient& client, Cluster& cluster, Warnings& warnings) {
    if (!cluster.config.has_database) {
        return;
    }
    try {
        Limits limits = read_limits(client, cluster.name, cluster.caller.user);
        if (limits.associations.empty()) {
            throw SourceError("slurmdbd shows you no associations");
        }
        cluster.limits = std::move(limits);
    } catch (const SourceError& error) {
        warnings.push_back(std::string("QOS and association limits were not checked: ") + error.what());
    }
}

}  // namespace

Cluster read_live_cluster(SlurmClient& client, const LiveOptions& options, Warnings& warnings) {
    const std::string& token = client.token();
    // The slowest go first.
    std::vector<SlurmRequest> requests;
    if (options.jobs && !options.state_dir) {
        requests.push_back(job_details_request(token));
    }
    if (options.jobs) {
        requests.push_back(jobs_request(*options.jobs, token));
    }
    const size_t first = requests.size();
    requests.insert(requests.end(), {nodes_request(), config_request(), partitions_request(),
                                     reservations_request(), caller_request()});

    // The ledger is read while Slurm works on its answers.
    std::future<OpenRuns> recorded;
    if (options.jobs && options.state_dir) {
        recorded = std::async(std::launch::async, read_open_runs, *options.state_dir, options.with_uuids);
    }
    const std::vector<std::string> answers = client.ask(requests);
    Cluster cluster;
    cluster.time = client.now();
    cluster.config = parse_config(answers[first + 1]);
    cluster.name = cluster.config.cluster;
    auto jobs = std::async(std::launch::async, [&] {
        return options.jobs ? parse_jobs(answers[first - 1], *options.jobs, token, cluster.name)
                            : std::vector<Job>{};
    });
    cluster.nodes = parse_nodes(answers[first], warnings);
    cluster.partitions = parse_partitions(answers[first + 2]);
    cluster.reservations = parse_reservations(answers[first + 3]);
    cluster.caller = parse_caller(answers[first + 4]);
    cluster.jobs = jobs.get();

    Holders holders(cluster);
    if (recorded.valid()) {
        const OpenRuns runs = recorded.get();
        holders.take_from(runs);
        std::ranges::copy(runs.warnings, std::back_inserter(warnings));
    }
    if (holders.are_incomplete()) {
        holders.take_from(
            parse_job_details(options.state_dir ? client.ask({job_details_request(token)})[0] : answers[0],
                              token, cluster.jobs));
    }
    if (options.with_limits) {
        add_limits(client, cluster, warnings);
    }
    return cluster;
}

}  // namespace gpu_report
