#include "reporter/cli/commands.h"
#include "reporter/sources/live/live_cluster.h"
#include "reporter/support/accounts.h"
#include "reporter/views/free_view.h"

namespace gpu_report {

ExitCode run_free(Invocation& call) {
    const NodeFilter filter{call.arguments.types, call.arguments.partitions, call.nodes()};
    LocalSlurm slurm(call.settings.slurm_timeout);
    // Only JSON names the holders.
    const Cluster cluster = read_live_cluster(
        slurm, {call.arguments.format == Format::json, call.settings.state_dir}, call.warnings);
    check_filter(filter, {&cluster});
    const std::vector reports{find_free(cluster, filter, current_user())};
    return call.answer({[&] { return free_text(reports, call.style); }, [&] { return free_json(reports); },
                        [&] { return free_csv(reports); }});
}

}  // namespace gpu_report
