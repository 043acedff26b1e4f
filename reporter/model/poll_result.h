// What a report wants of a cluster's live state, and what it gets.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reporter/model/cluster.h"
#include "reporter/util/error.h"

namespace gpu_report {

// squeue's time grows with every field, so each use asks only for its own.
enum class JobQuery {
    holders,         // the jobs that hold GPUs or may do so
    queued,          // the pending ones, with the GPUs that they ask for
    overview,        // both
    planning,        // both, with all that decides when a job starts
    recent,          // the same, and the jobs that have just ended
    accounting,      // every job that the controller remembers
    first_snapshot,  // what snapshots of formats 1 and 2 hold
    second_snapshot,
};

// How much of slurmdbd's limits, and of the controller's counts against them. Each includes those before.
enum class LimitQuery {
    none,
    if_they_decide_access,  // to what is free for the caller
    of_caller,
    of_everyone,
};

// What to read besides the nodes. The number of calls to Slurm depends on this, and never on the cluster's
// size. Settings such as MaxCPUsPerNode add calls for as long as they matter; see live/placement.h.
struct LiveNeeds {
    std::optional<JobQuery> jobs = {};
    bool with_holders = true;  // of each GPU and core, which can take Slurm several times as long as the rest
    LimitQuery limits = LimitQuery::none;
    bool with_fair_share = false;
    bool with_telemetry = false;
    bool with_gpu_memory = false;
    bool only_slurm = false;                    // and no plain servers
    std::string user = {};                      // whose limits count, if not the caller's
    std::vector<std::string> whole_users = {};  // the question is refused if their jobs or limits are hidden
    // Tells from the nodes, the limits and the pending jobs that the answer needs no more. If it is set, the
    // other jobs and the history are read only where it does not.
    std::function<bool(const Cluster&)> suffices = {};
    bool needs_login = false;  // the question is about the viewer, and is refused if they have not logged in
    std::vector<std::string> telemetry_nodes = {};  // if it is wanted of these alone

    const std::string& user_on(const Cluster& cluster) const {
        return user.empty() ? cluster.caller.user : user;
    }
    bool plans() const { return jobs == JobQuery::planning || jobs == JobQuery::recent; }
    bool lists_queue() const { return jobs && jobs != JobQuery::holders; }
};

struct PollResult {
    std::string name;
    std::shared_ptr<const Cluster> cluster;  // null if it has never answered
    Message problem = {};
    Warnings warnings = {};
    Warnings telemetry_warnings = {};
};

using PollResults = std::vector<PollResult>;

// By user, the accounts that Slurm's associations give them, the default one first. Where not each cluster
// tells, a user is left out, so that their past jobs stand in. That gives a warning if a slurmdbd should have
// told.
std::map<std::string, std::vector<std::string>> associated_accounts(
    const std::function<PollResults(Warnings&)>& poll, const std::vector<std::string>& users,
    Warnings& warnings);

}  // namespace gpu_report
