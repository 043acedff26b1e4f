#include "reporter/hosts/scripts.h"

#include <fmt/format.h>

#include <set>
#include <vector>

#include "reporter/util/display_text.h"
#include "reporter/util/framing.h"
#include "spank/base/embedded.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<EmbeddedFile> host_scripts();

namespace {

// Fills the array `english` with the words of each id that the script uses.
std::string english_for(std::string_view script) {
    std::set<std::string_view> ids;
    for (const std::string_view rest : split(script, "_with ")) {
        ids.insert(rest.substr(0, rest.find_first_of(" ;\n")));
    }
    std::string entries;
    for (const std::string_view id : ids) {
        if (const Message message = message_named(id); !message.empty()) {
            entries += fmt::format("english[{}]={}\n", id, shell_word(message.english()));
        }
    }
    return entries;
}

}  // namespace

std::string script_text(std::string_view name) {
    return embedded_text(host_scripts(), name);
}

std::string common_script(const SshHost& host) {
    return assignment("conda_root", host.conda_root) + script_text("messages.sh") + script_text("common.sh");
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
    fill("# LIBRARIES\n",
         script_text("messages.sh") + script_text("gpu_locks.sh") + script_text("logout.sh"));
    fill("# VENDORS\n", parts);
    fill("# ENGLISH\n", english_for(runner));
    return runner;
}

void throw_failure(const SshHost& host, std::optional<int> status, const Message& text) {
    const Message message = about(host.alias, text.empty() ? "connection_cut"_msg() : text);
    if (status == static_cast<int>(ExitCode::bad_input)) {
        throw InputError(message);
    }
    throw SourceError(message);
}

}  // namespace gpu_report
