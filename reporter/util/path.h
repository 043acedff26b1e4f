#pragma once

#include <filesystem>
#include <string_view>

namespace gpu_report {

// Our text is UTF-8, which on Windows a path made from plain characters would not take it for.
inline std::filesystem::path as_path(std::string_view text) {
    return std::u8string(text.begin(), text.end());
}

}  // namespace gpu_report
