// The map: a line for each node, with a cell for each GPU, and below it a legend of the jobs.
#pragma once

#include "reporter/views/cluster_view.h"

namespace gpu_report {

struct MapOptions {
    bool index = false;
    bool memory = false;
    bool utilisation = false;
    bool only_mine = false;    // other users' holders have already been taken off the GPUs
    bool only_picked = false;  // and so have those that a filter leaves out

    bool is_full() const { return index && memory && utilisation; }
    bool needs_telemetry() const { return memory || utilisation; }
};

std::string map_text(const LiveReports& reports, const MapOptions& options, const Style& style);
Json map_json(const LiveReports& reports, const MapOptions& options);
// A row for each GPU and holder.
std::string map_csv(const LiveReports& reports, const MapOptions& options);

}  // namespace gpu_report
