#pragma once

#include <algorithm>
#include <array>

#include "spank/base/text.h"

namespace gpu_report {

// Whether a model's name, or a type of Slurm's, is that of a GPU which shares its memory with a Grace CPU.
inline bool is_superchip(std::string_view name) {
    const std::string lower = to_lower(name);
    return std::ranges::any_of(std::array{"gh200", "gb200", "gb300"},
                               [&](const char* model) { return lower.find(model) != std::string::npos; });
}

}  // namespace gpu_report
