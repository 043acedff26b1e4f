#include "spank/hooks.h"

#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <thread>

#include "spank/child.h"
#include "spank/node/controller.h"
#include "spank/node/observation.h"
#include "spank/record/text.h"
#include "spank/spool/worker.h"

namespace gpu_report::spank {
namespace {

using namespace std::chrono_literals;

constexpr auto k_prolog_lookup_limit = 1000ms;
constexpr auto k_hook_limit = 2000ms;
// After a prolog, the worker leaves the processors to the job's launch for this long.
constexpr auto k_launch_time = 40ms;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

// The epilog of a job that the controller aborts is not told its GPUs, though the prolog was.
bool concerns_gpus(RecordKind kind, const Options& options) {
    if (!variable("SLURM_JOB_GPUS").empty()) {
        return true;
    }
    const JobId job = parse_number<JobId>(variable("SLURM_JOB_ID")).value_or(0);
    return kind == RecordKind::end &&
           access((options.spool_dir + "/open/" + open_name(variable("SLURMD_NODENAME"), job)).c_str(),
                  F_OK) == 0;
}

// Does `urgent` in a detached process and waits for that much only. The process goes on as the worker after
// `pause`.
std::string with_spool(const Options& options, std::chrono::milliseconds pause,
                       const std::function<void(const Spool&)>& urgent) {
    Child child([&](Fd& answer) {
        detach();
        const Spool spool(options.spool_dir);
        spool.save_settings({options, variable("SLURM_CONF")});
        urgent(spool);
        answer.close();
        std::this_thread::sleep_for(pause);
        work_off(spool);
    });
    return child.wait(k_hook_limit) ? child.answer()
                                    : "the spool " + options.spool_dir + " is slow; not waiting";
}

}  // namespace

std::string record_job(RecordKind kind, const Options& options) {
    if (!concerns_gpus(kind, options)) {
        return {};
    }
    return with_spool(options, kind == RecordKind::start ? k_launch_time : 0ms, [&](const Spool& spool) {
        const Layout layout = Layout::read(variable("SLURM_CONF"), variable("SLURMD_NODENAME"));
        Record record = observe(kind, variable, layout, std::time(nullptr));
        const std::string name = observed_name(record);
        // This cannot wait for the worker: Slurm forgets a job's indices the moment it ends.
        if (kind == RecordKind::start && !record.complete && options.lookup) {
            look_up(record, layout, k_prolog_lookup_limit);
        }
        spool.observed().put(name, record, Tray::Durability::cached);
    });
}

std::string wake_worker(const Options& options) {
    return with_spool(options, 0ms, [](const Spool&) {});
}

}  // namespace gpu_report::spank
