#include <filesystem>
#include <string_view>

#include "reporter/cli/commands.h"
#include "reporter/util/path.h"
#include "reporter/util/timed_task.h"
#include "reporter/web/sidecar.h"

namespace gpu_report {
namespace {

ExitCode run_ui(Invocation& call) {
    Settings& settings = call.settings;
    SidecarSettings own;
    own.listen = call.options.text("listen").value_or("127.0.0.1:0");
    own.login = LoginMethod::link;
    own.session_length = 365 * k_day;
    own.poll_every = settings.serve.poll_every;
    own.with_telemetry = settings.serve.with_telemetry;
    own.opens_browser = !call.options.has("no-browser");
    settings.serve = own;
    settings.hosts_file_is_named = false;
    if (!settings.state_dir || (settings.state_dir_is_sites &&
                                !can_read_directory(*settings.state_dir, settings.state_dir_breakers))) {
        std::error_code reported_on_use;
        std::filesystem::create_directories(as_path(settings.state_dir.emplace(personal_state_dir())),
                                            reported_on_use);
    }
    run_sidecar(settings, {bind_to(settings.serve.listen)});
}

}  // namespace

Verb ui_verb() {
    return {"ui",
            {{"--listen"},
             {"--no-browser", Flag::on_off},
             {"--servers"},
             {"--state-dir"},
             {"--config"},
             {"--timezone"}},
            0,
            run_ui};
}

}  // namespace gpu_report
