#include "reporter/config/slurm_files.h"

#include <filesystem>

#include "reporter/util/accounts.h"
#include "reporter/util/file_system.h"
#include "reporter/util/files.h"
#include "reporter/util/subprocess.h"
#include "spank/base/text.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {
namespace {

std::string setting_in(const std::string& path, std::string_view key) {
    return conf_setting(read_conf_lines(path), key);
}

// A Slurm built with --prefix=/opt/slurm reads /opt/slurm/etc/slurm.conf.
std::string conf_of_slurm_on_path() {
    const std::string directories = environment_variable("PATH");
    for (const auto directory : split(directories, ":")) {
        std::error_code absent;
        const auto scontrol =
            std::filesystem::canonical(std::filesystem::path(directory) / "scontrol", absent);
        if (!absent) {
            return (scontrol.parent_path().parent_path() / "etc/slurm.conf").string();
        }
    }
    return {};
}

}  // namespace

std::string slurm_conf_path() {
    if (std::string path = environment_variable("SLURM_CONF"); !path.empty() || !has_site_files()) {
        return path;
    }
    // The last is where configless Slurm keeps its copy.
    for (const std::string& path : std::initializer_list<std::string>{
             conf_of_slurm_on_path(), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
             "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
        if (path_exists(path)) {
            return path;
        }
    }
    return {};
}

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

PrivateData slurm_conf_private_data() {
    return PrivateData::read(setting_in(slurm_conf_path(), "PrivateData"));
}

bool slurm_conf_has_database() {
    return to_lower(setting_in(slurm_conf_path(), "AccountingStorageType")).ends_with("slurmdbd");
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
