#pragma once

#include <functional>
#include <string>

#include "reporter/config/settings.h"

namespace gpu_report {

// Changes a server in the list, and ends its kept connection. A password that `change` sets is tried anew,
// even if it is the one that was refused. Throws InputError.
void change_host(const Settings& settings, const std::string& alias,
                 const std::function<void(SshHost&)>& change);

}  // namespace gpu_report
