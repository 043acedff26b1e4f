#pragma once

#include <string>
#include <string_view>

namespace gpu_report {

// Puts a file that only its owner can read in the place of any other, whole or not at all. It makes the
// directory if need be. Throws std::system_error.
void replace_private_file(const std::string& path, std::string_view text);

// A short path for sockets and the like, closed to others. Throws SourceError.
std::string runtime_dir();

// Whether a path such as /etc is the admin's. On Windows anyone could make it.
bool has_site_files();

std::string home_dir();

// With the home directory in place of the ~ of a leading ~/.
std::string expand_home(std::string_view path);

// ~/.config/gpu-report, or where XDG_CONFIG_HOME says.
std::string user_config_dir();

// Of a file that the user keeps, such as servers.json. It is in user_config_dir(), unless on Windows one lies
// beside the program or in the profile's own folder.
std::string default_path_of(const std::string& name);

}  // namespace gpu_report
