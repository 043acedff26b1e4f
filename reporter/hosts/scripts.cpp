#include "reporter/hosts/scripts.h"

#include <fmt/format.h>

#include <vector>

#include "reporter/util/display_text.h"
#include "reporter/util/embedded.h"
#include "reporter/util/framing.h"

namespace gpu_report {

std::vector<EmbeddedFile> host_scripts();

std::string script_text(std::string_view name) {
    return embedded_text(host_scripts(), name);
}

std::string common_script(const SshHost& host) {
    return assignment("conda_root", host.conda_root) + script_text("common.sh");
}

std::string runner_script(const GpuVendors& vendors) {
    std::string parts;
    for (const GpuVendor* vendor : vendors) {
        const VendorNames& names = vendor->names();
        parts += fmt::format("{}vendors+=({}) tools+=({}) variables+=({})\n", vendor->queue_script(),
                             names.key, shell_word(names.tool), names.devices_variable);
    }
    std::string runner = script_text("gpuq.sh");
    const auto fill = [&](std::string_view place, const std::string& text) {
        runner.replace(runner.find(place), place.size(), text);
    };
    fill("# LIBRARIES\n", script_text("gpu_locks.sh") + script_text("logout.sh"));
    fill("# VENDORS\n", parts);
    return runner;
}

void throw_failure(const SshHost& host, std::optional<int> status, const std::string& text) {
    const std::string message = host.alias + ": " + (text.empty() ? "the connection was cut" : text);
    if (status == static_cast<int>(ExitCode::bad_input)) {
        throw InputError(message);
    }
    throw SourceError(message);
}

}  // namespace gpu_report
