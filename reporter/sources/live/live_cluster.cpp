#include "reporter/sources/live/live_cluster.h"

#include "reporter/sources/live/holders.h"
#include "reporter/sources/slurm/scontrol.h"
#include "reporter/sources/slurm/squeue.h"

namespace gpu_report {

Cluster read_live_cluster(SlurmClient& client, const LiveOptions& options, Warnings& warnings) {
    std::vector<SlurmRequest> requests{nodes_request(), partitions_request(), config_request(),
                                       reservations_request()};
    if (options.with_holders) {
        requests.push_back(jobs_request(JobQuery::holders, client.token()));
    }
    const std::vector<std::string> answers = client.ask(requests);
    Cluster cluster;
    cluster.nodes = parse_nodes(answers[0], warnings);
    cluster.partitions = parse_partitions(answers[1]);
    cluster.name = parse_config(answers[2]).cluster;
    cluster.reservations = parse_reservations(answers[3]);
    cluster.time = std::time(nullptr);
    if (!options.with_holders) {
        return cluster;
    }
    cluster.jobs = parse_jobs(answers[4], JobQuery::holders, client.token(), cluster.name);
    Holders holders(cluster);
    if (options.state_dir) {
        holders.take_from_ledger(*options.state_dir, warnings);
    }
    if (holders.are_incomplete()) {
        holders.take_from(parse_job_details(client.ask({job_details_request(client.token())})[0],
                                            client.token(), cluster.jobs));
    }
    return cluster;
}

}  // namespace gpu_report
