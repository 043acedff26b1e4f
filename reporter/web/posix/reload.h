// The sidecar's threads use its settings all the time, so it takes a new config by running its program anew
// in the same process. Its sockets stay open meanwhile, and its sessions are passed on.
#pragma once

#include "reporter/config/settings.h"

namespace gpu_report {

// As run_sidecar(), and on SIGHUP it reloads.
[[noreturn]] void run_reloading_sidecar(const Settings& settings);

}  // namespace gpu_report
