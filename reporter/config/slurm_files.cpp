#include "reporter/config/slurm_files.h"

#include "reporter/util/accounts.h"
#include "reporter/util/subprocess.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

std::string setting_in(const std::string& path, std::string_view key) {
    return conf_setting(read_conf_lines(path), key);
}

}  // namespace

std::string plugstack_path() {
    const std::string slurm_conf = slurm_conf_path();
    const std::string named = setting_in(slurm_conf, "PlugStackConfig");
    return slurm_conf.empty() ? "" : path_beside(slurm_conf, named.empty() ? "plugstack.conf" : named);
}

std::string plugin_line() {
    for (const std::string& line : read_plugstack_lines(plugstack_path())) {
        if (const auto words = split_words(line);
            words.size() > 1 && words[1].find("spank_gpu_report") != std::string::npos) {
            return line;
        }
    }
    return {};
}

std::optional<std::string> plugin_state_dir() {
    const std::string line = plugin_line();
    const auto directory = conf_value(line, "state_dir");
    return directory ? std::optional(std::string(*directory)) : std::nullopt;
}

std::string slurm_munge_socket() {
    const std::string info = setting_in(slurm_conf_path(), "AuthInfo");
    for (const std::string_view option : split_list(info)) {
        if (option.starts_with("socket=") || option.starts_with('/')) {
            return std::string(option.substr(option.starts_with('/') ? 0 : 7));
        }
    }
    return {};
}

std::string name_of_this_node() {
    const std::string name = environment_variable("SLURMD_NODENAME");
    return name.empty() ? host_name().substr(0, host_name().find('.')) : name;
}

std::string local_cluster_name() {
    return to_lower(setting_in(slurm_conf_path(), "ClusterName"));
}

}  // namespace gpu_report
