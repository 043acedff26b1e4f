#pragma once

#include "reporter/diagnosis/suspects.h"
#include "reporter/render/style.h"

namespace gpu_report {

// Nothing if there is none. Else it begins with an empty line.
std::string suspects_text(const std::vector<Suspect>& suspects, const Style& style);
Json suspects_json(const std::vector<Suspect>& suspects);

}  // namespace gpu_report
