#include "reporter/cli/commands.h"
#include "reporter/config/auth_sockets.h"
#include "reporter/live/sidecar_client.h"

namespace gpu_report {
namespace {

ExitCode run_relay(Invocation& call) {
    const Settings& settings = call.settings;
    if (call.operands.empty() || !call.operands.front().starts_with('/')) {
        throw InputError("relay_needs_path"_msg);
    }
    if (settings.sidecar_url.empty()) {
        throw InputError("relay_needs_sidecar"_msg);
    }
    // As long as the pages wait.
    constexpr std::chrono::seconds k_limit{60};
    write_answer(SidecarClient::of_this_site(settings.sidecar_url, auth_sockets_of(settings), k_limit)
                     .relay(call.operands.front(), call.options.has("html")));
    return ExitCode::answered;
}

}  // namespace

Verb relay_verb() {
    return {"relay", {{"--html"}, {"--json"}, {"--sidecar"}, {"--config"}}, 1, run_relay};
}

}  // namespace gpu_report
