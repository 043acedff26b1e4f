#pragma once

#include "reporter/config/settings.h"

namespace gpu_report {

// Serves until SIGTERM or SIGINT, and then ends the process. Throws only while starting.
[[noreturn]] void run_sidecar(Settings settings);

}  // namespace gpu_report
