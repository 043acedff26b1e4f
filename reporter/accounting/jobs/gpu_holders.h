// Who held that GPU then?
#pragma once

#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"
#include "reporter/util/error.h"

namespace gpu_report {

struct WhoRequest {
    // Either a UUID, or the filter's nodes and perhaps some indices on them.
    std::string uuid;
    std::vector<int> indices;
    UsageFilter filter;
    Window window;
};

// Reads gpu07, gpu07:3, gpu[01-04]:0-1 or a UUID. Throws InputError.
WhoRequest parse_who(std::string_view text);

struct GpuHolder {
    JobInfo job;
    std::string node;
    std::string type;
    // Absent if the job held GPUs on the node, but which is unknown.
    std::optional<HeldGpu> gpu;
    Time start = 0;
    Time end = 0;
    Ending ending = Ending::recorded;
    bool has_lost_end = false;  // `end` is then where counting stops
};

// In order of node, index and start.
std::vector<GpuHolder> find_holders(History& history, const WhoRequest& request, const UsageContext& context,
                                    Warnings& warnings);

struct NodeTime {
    std::string cluster;
    std::string node;
    Window during;
};

// For each of many, in one pass, and in order of job. The filter picks jobs, and not hardware.
std::vector<std::vector<GpuHolder>> find_holders_at(History& history, const std::vector<NodeTime>& asked,
                                                    UsageFilter filter, const UsageContext& context);

}  // namespace gpu_report
