// What the waste policy has done, in STATE/waste/CLUSTER.
#pragma once

#include <map>
#include <set>

#include "reporter/enforcer/policy.h"
#include "spank/base/json.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// Only one exists at a time. Failures throw std::runtime_error.
class WasteJournal {
public:
    WasteJournal(const std::string& state_dir, const std::string& cluster);

    void save() const;
    // Adds a line to actions.jsonl.
    void log(const Json& action) const;

    std::map<JobId, IdleWarning> warnings;
    std::set<std::string> told;  // "ID START KIND" for each finding of a running job that has been mailed
    Time week = 0;               // the start of the last one about which mails went out
    std::set<std::string> mailed_about_week;

private:
    StateDirectory m_directory;
    Fd m_lock;
};

}  // namespace gpu_report
