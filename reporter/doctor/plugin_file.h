#pragma once

#include <string>
#include <string_view>

namespace gpu_report {

// The Slurm release that a plugin was built for, as "22.05". The file is read, and never loaded. Empty if it
// is no plugin.
std::string release_of_plugin(std::string_view file);

}  // namespace gpu_report
