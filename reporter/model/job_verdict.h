// What a run made of its GPUs, in plain words.
#pragma once

#include <string>
#include <vector>

#include "reporter/messages/message.h"

namespace gpu_report {

struct JobVerdict {
    struct Remark {
        std::string kind;  // docs/waste.md lists them
        Message text;
    };

    bool has_enough_data = false;
    std::vector<Remark> findings;
};

}  // namespace gpu_report
