#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "spank/base/text.h"
#include "spank/record/slurm_conf.h"

namespace gpu_report {
namespace {

// A Slurm built with --prefix=/opt/slurm reads /opt/slurm/etc/slurm.conf.
std::string conf_of_slurm_on_path() {
    const char* const directories = std::getenv("PATH");
    for (const auto directory : split(directories == nullptr ? "" : directories, ":")) {
        const std::string scontrol = std::string(directory.empty() ? "." : directory) + "/scontrol";
        if (std::array<char, PATH_MAX> real{}; realpath(scontrol.c_str(), real.data()) != nullptr) {
            const std::string_view program = real.data();
            return path_beside(std::string(program.substr(0, program.rfind('/'))), "etc/slurm.conf");
        }
    }
    return {};
}

}  // namespace

std::string slurm_conf_path() {
    if (const char* const named = std::getenv("SLURM_CONF"); named != nullptr && *named != 0) {
        return named;
    }
    // The last is where configless Slurm keeps its copy.
    for (const std::string& path : std::initializer_list<std::string>{
             conf_of_slurm_on_path(), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
             "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
        if (access(path.c_str(), F_OK) == 0) {
            return path;
        }
    }
    return {};
}

}  // namespace gpu_report
