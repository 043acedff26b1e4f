// What Slurm's own configuration files tell, without a call to the controller.
#pragma once

#include <optional>
#include <string>

namespace gpu_report {

// The state_dir of the plugin's line in plugstack.conf.
std::optional<std::string> plugin_state_dir();

// Empty if there is no slurm.conf.
std::string local_cluster_name();

}  // namespace gpu_report
