#pragma once

#include <chrono>

namespace gpu_report {

// Holds back SIGTERM and SIGINT, or Windows' like of them, until they are asked for. Make it before any
// thread.
class StopSignals {
public:
    StopSignals();

    bool come_within(std::chrono::milliseconds wait) const;
};

}  // namespace gpu_report
