#include "spank/record/slurm_conf.h"

#include "spank/base/file.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr int k_max_include_depth = 8;

std::string_view without_comment(std::string_view line) {
    size_t hash = line.find('#');
    while (hash != std::string_view::npos && hash > 0 && line[hash - 1] == '\\') {
        hash = line.find('#', hash + 1);
    }
    return trim(line.substr(0, hash));
}

// Slurm looks beside the main file from 23.02 on, and beside the including one before. %c is the cluster.
std::vector<std::string> included_paths(std::string_view name, const std::string& main,
                                        const std::string& including,
                                        const std::vector<std::string>& lines_so_far) {
    const auto parts = split(name, "%c");
    const std::string pattern =
        join({parts.begin(), parts.end()},
             parts.size() > 1 ? to_lower(conf_setting(lines_so_far, "ClusterName")) : "");
    const auto paths = matching_paths(path_beside(main.empty() ? including : main, pattern));
    return paths.empty() ? matching_paths(path_beside(including, pattern)) : paths;
}

void read_lines(const std::string& path, const std::string& main, int depth,
                std::vector<std::string>& lines) {
    const std::string text = read_file(path).value_or("");
    std::string line;
    for (const auto part : split(text, "\n")) {
        line += without_comment(part);
        if (line.ends_with('\\')) {
            line.pop_back();
            continue;
        }
        const std::string_view first_word = std::string_view(line).substr(0, 8);
        if (equals_ignoring_case(trim(first_word), "include") && split_words(line).size() > 1) {
            const std::string_view name = split_words(line).at(1);
            for (const std::string& included : included_paths(name, main, path, lines)) {
                if (depth < k_max_include_depth) {
                    read_lines(included, main, depth + 1, lines);
                }
            }
        } else if (!line.empty()) {
            lines.push_back(line);
        }
        line.clear();
    }
}

}  // namespace

std::vector<std::string> read_conf_lines(const std::string& path) {
    std::vector<std::string> lines;
    read_lines(path, path, 0, lines);
    return lines;
}

std::vector<std::string> read_plugstack_lines(const std::string& path) {
    std::vector<std::string> lines;
    read_lines(path, "", 0, lines);
    return lines;
}

std::string conf_setting(const std::vector<std::string>& lines, std::string_view key) {
    std::string_view value;
    for (const std::string_view line : lines) {
        // Most lines of a large cluster's file are its nodes'.
        if (!equals_ignoring_case(line.substr(0, 8), "NodeName")) {
            value = conf_value(line, key).value_or(value);
        }
    }
    return std::string(value);
}

std::optional<std::string_view> conf_value(std::string_view line, std::string_view key) {
    for (size_t equals = line.find('='); equals != std::string_view::npos; equals = line.find('=')) {
        std::string_view name = trim(line.substr(0, equals));
        name.remove_prefix(name.find_last_of(" \t") + 1);
        line = trim(line.substr(equals + 1));
        const bool quoted = line.starts_with('"');
        line.remove_prefix(quoted ? 1 : 0);
        const std::string_view value = line.substr(0, quoted ? line.find('"') : line.find_first_of(" \t"));
        if (equals_ignoring_case(name, key)) {
            return value;
        }
        line.remove_prefix(value.size());
    }
    return std::nullopt;
}

std::string path_beside(const std::string& neighbour, std::string_view path) {
    return (path.starts_with('/') ? "" : neighbour.substr(0, neighbour.rfind('/') + 1)) + std::string(path);
}

}  // namespace gpu_report
