// What the views of live state share.
#pragma once

#include <functional>

#include "reporter/model/names.h"
#include "reporter/render/fields.h"
#include "reporter/render/style.h"
#include "reporter/scheduler/fit/free.h"

namespace gpu_report {

struct LiveReports {
    std::vector<FreeReport> clusters;                          // the best first
    std::vector<std::pair<std::string, Message>> unreachable;  // name and problem
    TimeZone zone = {};                                        // in which their times are shown
    double idle_below_percent = 0;

    bool is_of_several() const { return clusters.size() + unreachable.size() > 1; }
};

// Why the node's idle GPUs are not free; empty if they are.
Message reason_on(const FreeNode& node);

// "booting" or "powered down"; empty for a node that is on.
MessageId power_of(const Node& node);

// What a job must wait for, ask for or have to get the free ones, such as "booting"; empty if nothing.
Message condition_of_free(const FreeNode& node);

// "demo: 10 of 19 GPUs free"
Message headline_of(const FreeReport& report, const TimeZone& zone);

// "Queued: 3 jobs for 5 GPUs". Empty if there is nothing to tell.
Message queue_line(const FreeReport& report, bool by_type);
// A line for each.
std::string unreachable_lines(const LiveReports& reports, const Style& style);

// The names as hostlists of at most `width` columns each, where a name is no longer than that.
std::vector<std::string> wrap_hostlist(const std::vector<std::string>& names, size_t width);

Fields& add_reading(Fields& fields, const Reading& reading);

Fields fault_fields(const Fault& fault, const TimeZone& zone);

enum class LiveDetail { summary, nodes, readings };

// `more` may add to the object of each cluster that answered.
Json clusters_json(const LiveReports& reports, LiveDetail detail,
                   const std::function<void(const FreeReport&, Json&)>& more = nullptr);

Fields& add_counts(Fields& fields, const GpuCounts& counts);
Fields& add_node(Fields& fields, const FreeNode& entry);
const char* name_of(GpuStatus status);

}  // namespace gpu_report
