// What the commands that ask Slurm have in common.
#pragma once

#include "reporter/cli/commands.h"
#include "reporter/sources/live/survey.h"
#include "reporter/views/live_view.h"

namespace gpu_report {

// One look at the chosen clusters, through the filters.
class Look {
public:
    // Throws InputError for a name that no cluster has. `with_all_holders` is called before only-mine
    // applies.
    Look(const Invocation& call, const LiveOptions& options, bool with_telemetry, Warnings& warnings,
         const std::function<void(LiveReports&)>& with_all_holders = nullptr);
    Look(const Look&) = delete;
    Look& operator=(const Look&) = delete;
    ~Look() = default;

    LiveReports reports;  // points into the survey

private:
    Survey m_survey;
};

NodeFilter node_filter(const Invocation& call);

// Whether other users' jobs are to be left out: by --only-mine, or by the site for all but its admins.
bool shows_only_mine(const Invocation& call);

}  // namespace gpu_report
