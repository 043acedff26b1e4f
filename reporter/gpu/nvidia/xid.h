#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/model/health.h"

namespace gpu_report {

struct XidEvent {
    int code = 0;
    GpuName gpu;
    std::optional<double> uptime;  // in seconds; absent if the log has other time stamps
    bool is_harmless = false;      // some codes come in both kinds, and this one's text says so
    std::string line;
};

// The driver's errors in the output of dmesg or journalctl, oldest first.
std::vector<XidEvent> parse_xids(std::string_view log);
// Those of NVSwitch, whose bus id each has in place of a GPU's.
std::vector<XidEvent> parse_switch_xids(std::string_view log);

// The one that tells which recovery the driver asks for, and is logged again when it asks for none.
constexpr int k_recovery_action = 154;

// Whether it is a fault where the config has no drain_xids.
bool xid_drains_by_default(int code);

// Empty for a code that usually comes from a user's program, or is unknown to us.
Message meaning_of_xid(int code);

}  // namespace gpu_report
