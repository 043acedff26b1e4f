#pragma once

#include <optional>
#include <string>

#include "spank/base/time.h"

namespace gpu_report {

// From the messages of `sbatch --test-only`. With neither a start nor a refusal, the controller did not
// answer.
struct SbatchAnswer {
    std::optional<Time> start;
    std::string partition;
    int64_t nodes = 0;
    std::string refusal = {};  // in its own words
    bool lacks_nodes = false;  // the refusal is that no nodes could ever run it
};

SbatchAnswer read_sbatch_answer(std::string_view messages);

}  // namespace gpu_report
