#pragma once

#include "reporter/config/settings.h"
#include "reporter/enforcer/policy.h"
#include "reporter/util/error.h"
#include "spank/base/json.h"

namespace gpu_report {

struct WasteAction {
    std::string action;   // warn, cancel, tell or weekly_mail
    std::string outcome;  // done, dry_run, capped or failed
    std::string user;
    std::string job = {};
    std::optional<IdleEvidence> evidence = {};
    Message error = {};

    Message describe(const Settings& settings) const;
    Json json(const TimeZone& zone) const;
};

// One round of the waste policy on the local cluster. Throws InputError if the config sets none, and
// std::runtime_error if Slurm or the state directory fails.
std::vector<WasteAction> enforce_round(const Settings& settings, Warnings& warnings);

}  // namespace gpu_report
