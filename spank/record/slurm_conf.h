// The file syntax shared by slurm.conf, gres.conf and plugstack.conf.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

// Where this machine's slurm.conf is. Empty if there is none.
std::string slurm_conf_path();

// A file's lines with comments cut, continuations joined and "Include" lines replaced by what they name.
// A file that cannot be read has none.
std::vector<std::string> read_conf_lines(const std::string& path);

// The same for plugstack.conf, where an include is always relative to the file that holds it.
std::vector<std::string> read_plugstack_lines(const std::string& path);

// The value of a key that slurm.conf has once. If it is there again, the last one counts.
std::string conf_setting(const std::vector<std::string>& lines, std::string_view key);

// The value of `key` in a line of Key=Value pairs, whatever the key's letter case.
std::optional<std::string_view> conf_value(std::string_view line, std::string_view key);

// `path` if it is absolute, else the file of that name beside `neighbour`.
std::string path_beside(const std::string& neighbour, std::string_view path);

}  // namespace gpu_report
