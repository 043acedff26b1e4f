#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpu_report::spank {

// The arguments of the plugin's line in plugstack.conf.
struct Options {
    std::string state_dir;
    std::string spool_dir = "/var/spool/gpu-report";
    std::string user;
    std::string driver_dir = "/proc/driver/nvidia/gpus";
    std::string job_map_dir;
    bool lookup = true;

    bool operator==(const Options&) const = default;
};

// A bad argument is described in `problems` and otherwise ignored, so that a typo loses no record.
Options parse_options(const std::vector<std::string_view>& arguments, std::vector<std::string>& problems);

// The arguments that parse_options reads back, one a line.
std::string format_options(const Options& options);

}  // namespace gpu_report::spank
