#include "reporter/query/demand_recorder.h"

#include "reporter/ledger/store/demand_files.h"
#include "reporter/live/live_cluster.h"
#include "reporter/scheduler/queue/demand_sampling.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

void record_demand(const Settings& settings, Warnings& warnings) {
    try {
        LocalSlurm controller(settings.slurm_timeout);
        Warnings told_by_sync;
        const Cluster cluster = read_live_cluster(
            controller, {{.jobs = JobQuery::planning, .with_holders = false}, false, {}, {}}, told_by_sync);
        const AsOwner as_owner(required_state_dir(settings));
        Scheduler scheduler(cluster);
        save_demand_samples(required_state_dir(settings), cluster.name, sample_demand(scheduler));
    } catch (const std::runtime_error& error) {
        warnings.push_back(std::string("the queue was not noted for --demand: ") + error.what());
    }
}

}  // namespace gpu_report
