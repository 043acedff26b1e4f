#include "reporter/util/files.h"

#include <filesystem>

#include "reporter/util/file_system.h"
#include "reporter/util/path.h"
#include "reporter/util/process.h"
#include "reporter/util/subprocess.h"

namespace gpu_report {

std::string runtime_dir() {
    std::string path = environment_variable("LOCALAPPDATA") + "/gpu-report";
    std::filesystem::create_directories(as_path(path));
    return path;
}

bool has_site_files() {
    return false;
}

std::string home_dir() {
    return environment_variable("USERPROFILE");
}

std::string default_path_of(const std::string& name) {
    for (const std::string& folder :
         {as_path(program_path()).parent_path().string(), user_config_dir(), home_dir()}) {
        if (std::string path = (as_path(folder) / name).string(); path_exists(path)) {
            return path;
        }
    }
    return user_config_dir() + "/" + name;
}

}  // namespace gpu_report
