// What Slurm's own configuration files tell, without a call to the controller.
#pragma once

#include <optional>
#include <string>

#include "spank/record/slurm_conf.h"

namespace gpu_report {

// Empty if there is none.
std::string plugstack_path();
// The plugin's line in plugstack.conf. Empty if there is none.
std::string plugin_line();

// The state_dir of the plugin's line in plugstack.conf.
std::optional<std::string> plugin_state_dir();

// AuthInfo's socket. Empty for munged's usual one.
std::string slurm_munge_socket();

// From SLURMD_NODENAME, or else the host's name.
std::string name_of_this_node();

// Empty if there is no slurm.conf.
std::string local_cluster_name();

}  // namespace gpu_report
