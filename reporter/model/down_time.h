#pragma once

#include <map>
#include <string>
#include <vector>

#include "reporter/util/time_text.h"

namespace gpu_report {

// When a cluster's nodes were down or drained, as slurmdbd has it. All lists ascend, and their times are
// apart.
struct DownTime {
    std::vector<Window> known;  // the times of which slurmdbd has been asked
    std::map<std::string, std::vector<Window>> by_node;
};

}  // namespace gpu_report
