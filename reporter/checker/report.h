// What a round of checks found and did, and how that is shown.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reporter/accounting/jobs/gpu_holders.h"
#include "reporter/model/health.h"
#include "reporter/render/style.h"
#include "reporter/util/error.h"
#include "spank/base/json.h"

namespace gpu_report {

struct Finding {
    Fault fault;
    // On that GPU or, if the ledger does not know which of Slurm's it is, on any of the node's.
    std::vector<GpuHolder> jobs_now = {};
    std::vector<GpuHolder> jobs_before = {};
    bool jobs_are_known = false;
};

struct NodeCheck {
    enum class Action { none, drained, would_drain, already_drained, left_alone, capped, resumed, failed };

    std::string name;
    std::string state;
    std::vector<Finding> findings = {};
    Message problem = {};  // why it could not be checked
    std::vector<Message> notes = {};
    Action action = Action::none;
    Message action_text = {};

    bool is_sick() const { return problem.empty() && !findings.empty(); }
    const char* status() const { return !problem.empty() ? "unchecked" : is_sick() ? "sick" : "healthy"; }
};

struct CheckReport {
    std::string cluster;
    std::vector<NodeCheck> nodes;
    Warnings warnings;
    TimeZone zone = {};  // in which its times are shown

    int64_t count(std::string_view status) const;
};

// The fault, and on indented lines the jobs that it hit.
std::vector<Message> describe(const Finding& finding, const TimeZone& zone);
// "3 nodes: 2 healthy, 1 sick, 0 unchecked"
Message summary_of(const CheckReport& report);
std::string check_text(const CheckReport& report, const Style& style);
// The first fault or problem, or "healthy". It is in English, because nhc drains the node with it.
std::string check_line(const CheckReport& report);
Json check_json(const CheckReport& report);

}  // namespace gpu_report
