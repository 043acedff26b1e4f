// Why GPUs stand free while jobs wait for them.
#pragma once

#include "reporter/model/demand_sample.h"
#include "reporter/scheduler/scheduler.h"

namespace gpu_report {

// One for each type. None if a part of the queue is private.
std::vector<DemandSample> sample_demand(Scheduler& scheduler);

}  // namespace gpu_report
