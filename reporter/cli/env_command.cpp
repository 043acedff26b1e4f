#include <atomic>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reporter/cli/commands.h"
#include "reporter/cli/progress_bar.h"
#include "reporter/hosts/env_copy.h"
#include "reporter/hosts/host_list.h"
#include "reporter/util/log.h"
#include "reporter/util/process.h"

namespace gpu_report {
namespace {

Message describe(const std::string& step, const CopyRequest& request) {
    return step == "check"     ? "copy_step_check"_msg
           : step == "install" ? "copy_step_install"_msg(request.source.alias)
           : step == "pack"    ? "copy_step_pack"_msg(request.env)
           : step == "send"    ? "copy_step_send"_msg(request.target.alias)
           : step == "unpack"  ? "copy_step_unpack"_msg
                               : "copy_step_relocate"_msg;
}

ExitCode run_env(Invocation& call) {
    const Options& flags = call.options;
    const std::vector<std::string>& words = call.operands;
    call.action_in(0, {"copy"}, "env");
    const size_t colon = words.size() == 3 ? words[1].rfind(':') : std::string::npos;
    if (colon == std::string::npos) {
        throw InputError("env_copy_usage"_msg);
    }
    const std::vector<SshHost> hosts = load_hosts(call.settings);
    CopyRequest request{find_host(hosts, words[1].substr(0, colon)),
                        words[1].substr(colon + 1),
                        find_host(hosts, words[2]),
                        flags.text("name").value_or(""),
                        flags.has("force"),
                        flags.has("stream")};
    for (const std::string flag : {"ignore-editable-packages", "ignore-missing-files"}) {
        if (flags.has(flag)) {
            request.pack_options.push_back("--" + flag);
        }
    }
    // The first signal waits for the servers to clean up. A second does not, and they still do.
    const std::atomic<bool>& is_interrupted = catch_first_interrupt();
    const ProgressBar bar(call.style);
    std::string step;
    const auto show = [&](const CopyProgress& progress) {
        if (std::exchange(step, progress.step) != progress.step) {
            bar.wipe();
            log_note(describe(step, request));
        }
        if (progress.done) {
            bar.show({}, *progress.done);
        }
    };
    const auto [path, warnings] = copy_env(request, call.settings.host_rules, show, is_interrupted);
    call.warnings = warnings;
    return call.confirm("copied_to"_msg(request.target.alias, path),
                        std::move(Json::object().set("server", request.target.alias).set("path", path)));
}

}  // namespace

Verb env_verb() {
    return {"env",
            {{"--name"},
             {"--force", Flag::on_off},
             {"--stream", Flag::on_off},
             {"--ignore-editable-packages", Flag::on_off},
             {"--ignore-missing-files", Flag::on_off},
             {"--json"},
             {"--servers"},
             {"--config"}},
            3,
            run_env};
}

}  // namespace gpu_report
