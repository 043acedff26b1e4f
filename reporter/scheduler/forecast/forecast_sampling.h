#pragma once

#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

// The first start of a job from that time on, if it has had one.
using StartOf = std::function<std::optional<Time>(JobId, Time)>;

// Notes what has become of the samples' jobs, and adds some from the queue.
void update_forecast_samples(std::vector<ForecastSample>& samples, Scheduler& scheduler,
                             const StartOf& start_of);

}  // namespace gpu_report
