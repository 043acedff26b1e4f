#include "reporter/util/files.h"

#include <filesystem>

#include "reporter/util/file_system.h"
#include "reporter/util/path.h"
#include "reporter/util/subprocess.h"
#include "spank/base/atomic_file.h"

namespace gpu_report {

void replace_private_file(const std::string& path, std::string_view text) {
    // A link stays a link.
    const std::filesystem::path target =
        std::filesystem::weakly_canonical(std::filesystem::absolute(as_path(path)));
    std::error_code ignored;
    std::filesystem::create_directories(target.parent_path(), ignored);
    const Fd directory = open_directory(target.parent_path().string());
    if (!directory) {
        throw_errno("write", path);
    }
    AtomicFile file(directory.get(), path, 0600);
    file.write(text);
    file.commit(target.filename().string());
}

std::string expand_home(std::string_view path) {
    return path.starts_with("~/") ? home_dir().append(path.substr(1)) : std::string(path);
}

std::string user_config_dir() {
    const std::string base = environment_variable("XDG_CONFIG_HOME");
    return (base.empty() ? home_dir() + "/.config" : base) + "/gpu-report";
}

}  // namespace gpu_report
