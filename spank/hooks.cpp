#include "spank/hooks.h"

#include <cstdlib>
#include <ctime>
#include <map>
#include <thread>

#include "spank/base/text.h"
#include "spank/child.h"
#include "spank/node/controller.h"
#include "spank/node/observation.h"
#include "spank/node/slurm_settings.h"
#include "spank/spool/watcher.h"
#include "spank/spool/worker.h"

namespace gpu_report::spank {
namespace {

using namespace std::chrono_literals;

constexpr auto k_hook_lookup_limit = 1000ms;
constexpr auto k_hook_limit = 2000ms;
// After a prolog, the worker leaves the processors to the job's launch for this long.
constexpr auto k_launch_time = 40ms;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

// The epilog of a job that the controller aborts, or that ends just after the controller has restarted, is
// not told its GPUs, though the prolog was.
bool concerns_gpus(RecordKind kind, const Options& options) {
    if (!variable("SLURM_JOB_GPUS").empty()) {
        return true;
    }
    const JobId job = parse_number<JobId>(variable("SLURM_JOB_ID")).value_or(0);
    return kind == RecordKind::end && has_noted(options.spool_dir, variable("SLURMD_NODENAME"), job);
}

Spool open_spool(const Options& options) {
    Spool spool(options.spool_dir);
    spool.save_settings({options, variable("SLURM_CONF")});
    return spool;
}

// Waits only until `work` closes its answer.
std::string in_child(const Options& options, const Child::Work& work, Fd handed_over = {}) {
    Child child(work, std::move(handed_over));
    return child.wait(k_hook_limit) ? child.answer()
                                    : "the spool " + options.spool_dir + " is slow; not waiting";
}

Layout own_layout() {
    return Layout::read(variable("SLURM_CONF"), variable("SLURMD_NODENAME"));
}

void spool_observation(const Spool& spool, Record record, const Layout& layout, const Options& options) {
    const std::string name = observed_name(record);
    // This cannot wait for the worker: Slurm forgets a job's indices the moment it ends.
    if (record.kind == RecordKind::start && !record.complete && options.lookup) {
        look_up(record, layout, k_hook_lookup_limit);
    }
    // Nor can this: once the epilogs are done, the controller forgets why it requeued a job. The restart
    // count is already that of the next run.
    if (record.kind == RecordKind::end && record.job.restart > 0U && is_first_node(record) &&
        options.lookup) {
        if (std::string state = look_up_requeue(record, k_hook_lookup_limit); !state.empty()) {
            SlurmView& view = record.slurm.emplace();
            view.end = view.start = record.time;
            view.state = std::move(state);
        }
    }
    spool.observed().put(name, record, Durability::cached);
}

}  // namespace

std::string record_job(RecordKind kind, const Options& options) {
    if (!concerns_gpus(kind, options)) {
        return {};
    }
    return in_child(options, [&](Fd& answer) {
        detach();
        const Spool spool = open_spool(options);
        const Layout layout = own_layout();
        spool_observation(spool, observe(kind, variable, layout, std::time(nullptr)), layout, options);
        answer.close();
        std::this_thread::sleep_for(kind == RecordKind::start ? k_launch_time : 0ms);
        work_off(spool);
    });
}

std::string wake_worker(const Options& options) {
    return in_child(options, [&](Fd& answer) {
        detach();
        const Spool spool = open_spool(options);
        answer.close();
        work_off(spool);
    });
}

std::string record_extern_step(RecordKind kind, const ExternStep& step, const Options& options) {
    if (!options.lookup) {
        return {};
    }
    return in_child(options, [&](Fd&) {
        // The rest of this process's environment is slurmd's own, which may be an administrator's shell's.
        std::map<std::string, std::string> told{{"SLURM_CLUSTER_NAME", cluster_name()},
                                                {"SLURM_JOB_ID", std::to_string(step.job)},
                                                {"SLURM_JOB_UID", std::to_string(step.uid)},
                                                {"SLURMD_NODENAME", variable("SLURMD_NODENAME")}};
        if (const Layout layout = own_layout(); layout.may_have_gpus()) {
            const auto environment = [&](const char* name) { return told[name]; };
            spool_observation(open_spool(options), observe(kind, environment, layout, std::time(nullptr)),
                              layout, options);
        }
    });
}

std::string watch_spool(const Options& options) {
    // slurmd keeps the write end open for as long as it lives, even if it forks to become a daemon.
    auto ends = make_pipe();
    const int slurmd = ends.first.get();
    ends.second.release();
    return in_child(
        options,
        [&](Fd& answer) {
            detach();
            answer.close();
            work_on_demand(options.spool_dir, slurmd);
        },
        std::move(ends.first));
}

}  // namespace gpu_report::spank
