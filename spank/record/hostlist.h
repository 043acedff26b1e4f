#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

constexpr size_t k_max_hostlist_names = 200'000;
constexpr int k_max_gpu_index = 4095;

// Expands "gpu[01-03,07],login". Nothing if the text is malformed or names too many hosts.
std::optional<std::vector<std::string>> expand_hostlist(std::string_view text);
bool is_hostlist(std::string_view text);

// The same for a list that Slurm wrote, with no names for one that cannot be read.
std::vector<std::string> hosts_in(std::string_view hostlist);

// The inverse, keeping the order: neighbours with one prefix share a bracket.
std::string compress_hostlist(const std::vector<std::string>& names);

// Reads "0,2-3" as ascending indices without repeats. Nothing if the text is malformed.
std::optional<std::vector<int>> parse_indices(std::string_view text);

// Prints ascending indices as "0,2-3".
std::string format_indices(const std::vector<int>& indices);

}  // namespace gpu_report
