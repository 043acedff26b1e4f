// A reading as a sampler passes it on: from its driver's process, and in its live file.
#pragma once

#include "reporter/model/cluster.h"
#include "spank/base/json.h"

namespace gpu_report {

Json& store_reading(Json& object, const Reading& reading);
// What no card could have said is unknown.
Reading stored_reading(const cJSON* object);

}  // namespace gpu_report
