#include "reporter/util/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "reporter/util/error.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {

std::string runtime_dir() {
    // A socket's path must be short, and ssh expands % in it.
    constexpr size_t k_longest_base = 55;
    const std::string base = environment_variable("XDG_RUNTIME_DIR");
    const bool is_usable = base.starts_with('/') && base.size() <= k_longest_base &&
                           base.find_first_of("% \"$") == std::string::npos &&
                           access(base.c_str(), W_OK) == 0;
    std::string path = is_usable ? base + "/gpu-report" : "/tmp/gpu-report-" + std::to_string(geteuid());
    mkdir(path.c_str(), S_IRWXU);
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        throw SourceError("directory_not_yours_alone"_msg(path));
    }
    return path;
}

bool has_site_files() {
    return true;
}

std::string home_dir() {
    return environment_variable("HOME");
}

std::string default_path_of(const std::string& name) {
    return user_config_dir() + "/" + name;
}

}  // namespace gpu_report
