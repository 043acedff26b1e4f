// Reads one ledger file, plain or sealed, from where it was left.
#pragma once

#include <functional>
#include <string>

#include "reporter/ledger/index/manifest.h"
#include "reporter/util/file_system.h"

namespace gpu_report {

constexpr std::string_view k_plain_suffix = ".jsonl";
constexpr std::string_view k_sealed_suffix = ".sealed.jsonl.zst";

// Imports write to files whose names begin so.
constexpr std::string_view k_import_prefix = "import@";

inline bool is_sealed(std::string_view name) {
    return name.ends_with(k_sealed_suffix);
}

inline bool is_ledger_file(std::string_view name) {
    return name.ends_with(k_plain_suffix) || is_sealed(name);
}

// `gpu-report ledger` names the files that it moves or makes so. No writer's name holds a plus sign.
inline bool is_replacement(std::string_view name) {
    return name.find('+') != std::string_view::npos;
}

// "gpu01" of gpu01.jsonl, and of the names that `gpu-report ledger` gives it.
inline std::string stem_of(const std::string& name) {
    return name.substr(
        0,
        std::min(name.find('+'), name.size() - (is_sealed(name) ? k_sealed_suffix : k_plain_suffix).size()));
}

// Blank lines are left out, but numbered.
using LineSink = std::function<void(std::string_view line, uint64_t number)>;

enum class FileEnd {
    whole,
    unfinished,  // its last line is being written, or was torn a short while ago
    rewritten,   // it does not begin with what was read before, and nothing was given
};

bool is_unchanged(const FileInfo& info, const FileProgress& progress);

// Gives the lines that follow `progress`, and advances that.
FileEnd read_new_lines(int fd, const FileInfo& info, const std::string& path, FileProgress& progress,
                       const LineSink& sink);

}  // namespace gpu_report
