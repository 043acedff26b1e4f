#pragma once

#include <string_view>

namespace gpu_report {

// For a verb, or with an empty one for the whole program.
std::string_view help_text(std::string_view verb);

}  // namespace gpu_report
