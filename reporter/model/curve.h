// A percentage over time, in equal steps from the start of a record.
#pragma once

#include <string>
#include <vector>

#include "reporter/util/time_text.h"

namespace gpu_report {

class Curve {
public:
    // `during` counts from the start.
    void add(Window during, Seconds step, double percent);
    // With steps that are this many times as long.
    Curve coarser(size_t times) const;
    // As in a UseTrace.
    std::string letters() const;

private:
    struct Step {
        double sum = 0;
        double seconds = 0;
    };

    std::vector<Step> m_steps;
};

}  // namespace gpu_report
