#pragma once

#include <functional>
#include <optional>
#include <string>

#include "reporter/config/settings.h"
#include "reporter/util/address.h"

namespace gpu_report {

struct SidecarStart {
    Listener listener;
    std::optional<Listener> socket = {};
    std::string sessions = {};  // as hand_over got them
    // Asked every second. If it says so, the requests under way are finished, and `hand_over` must not
    // return.
    std::function<bool()> wants_reload = {};
    std::function<void(const std::string& sessions)> hand_over = {};
};

// Throws what run_sidecar() would, but starts nothing.
void check_sidecar(const Settings& settings, const Listener& listener);

// Serves until SIGTERM or SIGINT, and then ends the process. Throws only while starting.
[[noreturn]] void run_sidecar(Settings settings, SidecarStart start);

}  // namespace gpu_report
