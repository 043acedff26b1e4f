// dcgm-exporter's series, as the exporter or Prometheus gives them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reporter/gpu/vendor.h"
#include "reporter/model/cluster.h"

namespace gpu_report {

// One GPU, or one MIG instance.
struct DcgmDevice {
    std::string uuid;  // of the whole card
    std::string bus_id;
    std::string model;
    bool is_instance = false;
    std::string profile;                  // of a MIG instance
    std::optional<double> utilisation;    // percent
    std::optional<double> engine_active;  // percent
    // Of the busiest engine for video or pictures, in percent. Only the second is told of a MIG instance.
    std::optional<double> video;
    std::optional<double> video_active;
    std::optional<double> used_mib;
    std::optional<double> free_mib;
    std::optional<double> reserved_mib;
    std::optional<double> total_mib;
    std::optional<double> sm_active;  // percent, as are the next two
    std::optional<double> tensor_active;
    std::optional<double> memory_active;
    std::optional<double> watts;
    std::optional<double> limit_watts;
    std::optional<double> set_limit_watts;  // which other limits can undercut
    std::optional<double> clock_reasons;

    Reading reading() const;
    // By the UUID or bus id that the plugin has recorded.
    bool is_on_card_of(const Gpu& gpu) const;
};

// By the exporter's number for the GPU, and then the MIG instance's.
using DcgmDevices = std::map<std::pair<int, int>, DcgmDevice>;

Exporter dcgm_exporter();

void add_sample(DcgmDevices& devices, std::string_view metric, const SeriesLabels& labels,
                std::string_view value);

// Gives each GPU the reading of the one device that it can be. Where it can be several, it gets only the size
// of their memory, if they agree on that.
void match_readings(Node& node, const DcgmDevices& devices);

}  // namespace gpu_report
