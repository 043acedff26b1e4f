// What a run made of its GPUs, in plain words.
#pragma once

#include <string>
#include <vector>

namespace gpu_report {

struct JobVerdict {
    struct Remark {
        std::string kind;  // docs/waste.md lists them
        std::string text;
    };

    bool has_enough_data = false;
    std::vector<Remark> findings;
};

}  // namespace gpu_report
