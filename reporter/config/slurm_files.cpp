#include "reporter/config/slurm_files.h"

#include <unistd.h>

#include "reporter/support/subprocess.h"
#include "spank/record/slurm_conf.h"
#include "spank/record/text.h"

namespace gpu_report {
namespace {

std::string slurm_conf_path() {
    if (std::string path = environment_variable("SLURM_CONF"); !path.empty()) {
        return path;
    }
    // The last is where configless Slurm keeps its copy.
    for (const char* path : {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                             "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
        if (access(path, F_OK) == 0) {
            return path;
        }
    }
    return {};
}

std::string setting_in(const std::string& path, std::string_view key) {
    for (const std::string& line : read_conf_lines(path)) {
        if (equals_ignoring_case(std::string_view(line).substr(0, key.size()), key)) {
            return std::string(conf_value(line, key).value_or(""));
        }
    }
    return {};
}

}  // namespace

std::optional<std::string> plugin_state_dir() {
    const std::string slurm_conf = slurm_conf_path();
    if (slurm_conf.empty()) {
        return std::nullopt;
    }
    const std::string named = setting_in(slurm_conf, "PlugStackConfig");
    for (const std::string& line :
         read_conf_lines(path_beside(slurm_conf, named.empty() ? "plugstack.conf" : named))) {
        if (const auto directory = conf_value(line, "state_dir");
            directory && line.find("spank_gpu_report") != std::string::npos) {
            return std::string(*directory);
        }
    }
    return std::nullopt;
}

std::string local_cluster_name() {
    return to_lower(setting_in(slurm_conf_path(), "ClusterName"));
}

}  // namespace gpu_report
