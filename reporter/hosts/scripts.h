#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reporter/gpu/vendor.h"
#include "reporter/hosts/connection.h"

namespace gpu_report {

// One of the files in hosts/scripts.
std::string script_text(std::string_view name);
// messages.sh and common.sh, with the host's settings in front.
std::string common_script(const SshHost& host);

// The queue's runner: gpuq.sh, with its libraries and the vendors' functions.
std::string runner_script(const GpuVendors& vendors);

// Throws what the status of a script's `refuse_with` or `fail_with` stands for.
[[noreturn]] void throw_failure(const SshHost& host, std::optional<int> status, const Message& text);

}  // namespace gpu_report
