#pragma once

#include <string>
#include <vector>

#include "reporter/config/check_settings.h"
#include "reporter/gpu/vendor.h"
#include "reporter/model/cluster.h"
#include "reporter/util/framing.h"

namespace gpu_report {

// What one probe of a node gave.
struct Probe {
    Sections sections;
    bool has_hung = false;  // a vendor's tool has
    Message problem = {};   // why it says nothing of the GPUs
    bool login_was_refused = false;
    std::optional<GpuName> sampler_hangs_on = {};  // which may be an unknown one
};

// How long one call of a vendor's tool may take.
enum class Patience {
    usual,
    for_slow_start,  // enough for a driver that starts each card anew for each call
};

// Probes the nodes side by side, over ssh.
std::vector<Probe> probe_nodes(const std::vector<const Node*>& nodes, const CheckSettings& settings,
                               const GpuVendors& vendors, Patience patience);
Probe probe_this_node(const CheckSettings& settings, const GpuVendors& vendors,
                      Patience patience = Patience::usual);

}  // namespace gpu_report
