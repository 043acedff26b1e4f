#pragma once

#include <future>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/config/settings.h"
#include "reporter/doctor/recent_jobs.h"
#include "reporter/model/cluster.h"
#include "reporter/slurm/job_detail.h"
#include "spank/options.h"

namespace gpu_report {

// The outcome of one check.
struct Diagnostic {
    enum class Level { ok, skipped, warning, problem };

    Level level = Level::ok;
    Message text;
    Message fix = {};
    Message text_for_others = {};  // if `text` names a user, whom a bug report should not
};
using Diagnostics = std::vector<Diagnostic>;

// What the checks share. Each gets a copy, because one that hangs is left behind.
struct Installation {
    struct Daemon {
        std::string release;  // "22.05"
        Time started = 0;
    };

    Settings settings;
    std::string plugin_line;
    spank::Options plugin;
    std::vector<std::string> option_problems;

    // From the controller. If it did not answer, only `slurm_problem` is set.
    Message slurm_problem;
    std::string config;  // as Key=Value words
    Cluster cluster;
    std::map<std::string, Daemon> daemons;  // by node
    std::map<JobId, JobDetail> details;

    std::shared_future<RecentJobs> recent_jobs;  // gathered by the first check that needs it
};

// Each may throw, which is a problem too.
Diagnostics check_controller(const Installation& site);
Diagnostics check_plugin(const Installation& site);
Diagnostics check_slurm_conf(const Installation& site);
Diagnostics check_gres_conf(const Installation& site);
Diagnostics check_exporters(const Installation& site);

Diagnostics check_state_directory(const Installation& site);
Diagnostics check_spool(const Installation& site);
Diagnostics check_index(const Installation& site);

Diagnostics check_recording(const Installation& site);
Diagnostics check_indices(const Installation& site);
Diagnostics check_clocks(const Installation& site);

// "22.05" of "slurm-wlm 22.05.8". Empty if the text has no version.
std::string release_in(std::string_view text);

// `found`, or else one that says that all is well.
inline Diagnostics or_ok(Diagnostics found, Message text) {
    return found.empty() ? Diagnostics{{Diagnostic::Level::ok, std::move(text)}} : std::move(found);
}

}  // namespace gpu_report
