#include "spank/record/slurm_conf.h"

#include <glob.h>

#include "spank/record/file.h"
#include "spank/record/text.h"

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

std::vector<std::string> matching_paths(const std::string& pattern) {
    glob_t matches{};
    std::vector<std::string> paths;
    if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
        paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    }
    globfree(&matches);
    return paths;
}

void read_lines(const std::string& path, int depth, std::vector<std::string>& lines) {
    const std::string text = read_file(path).value_or("");
    std::string line;
    for (const auto part : split(text, "\n")) {
        line += without_comment(part);
        if (line.ends_with('\\')) {
            line.pop_back();
            continue;
        }
        const std::string_view first_word = std::string_view(line).substr(0, 8);
        if (first_word.size() == 8 && equals_ignoring_case(trim(first_word), "include")) {
            const std::string pattern = path_beside(path, trim(std::string_view(line).substr(8)));
            for (const std::string& included : matching_paths(pattern)) {
                if (depth < k_max_include_depth) {
                    read_lines(included, depth + 1, lines);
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
    read_lines(path, 0, lines);
    return lines;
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
