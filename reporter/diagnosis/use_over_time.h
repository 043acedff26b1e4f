// A run's curves, brought into equal steps.
#pragma once

#include "reporter/diagnosis/device_use.h"
#include "reporter/model/run.h"

namespace gpu_report {

// Empty if nothing was measured.
using StepValues = std::vector<std::optional<double>>;

struct UseOverTime {
    Time start = 0;
    Seconds step = 0;
    StepValues utilisation;                                                    // the mean of all its GPUs
    std::map<DevicePlace, std::array<StepValues, k_curves.size()>> gpus = {};  // in percent
};

UseOverTime use_over_time(const Run& run, Seconds most_steps);

}  // namespace gpu_report
