#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace gpu_report {

// A file that the build has put into the program. CMake's embed_files() defines the lists.
struct EmbeddedFile {
    std::string_view name;
    std::string_view bytes;
};

inline std::string embedded_text(const std::vector<EmbeddedFile>& files, std::string_view name) {
    return std::string(std::ranges::find(files, name, &EmbeddedFile::name)->bytes);
}

}  // namespace gpu_report
