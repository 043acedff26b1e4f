#include "reporter/cli/commands.h"
#include "reporter/web/posix/reload.h"

namespace gpu_report {
namespace {

ExitCode run_serve(Invocation& call) {
    SidecarSettings& serve = call.settings.serve;
    serve.listen = call.options.text("listen").value_or(serve.listen);
    run_reloading_sidecar(call.settings);
}

}  // namespace

Verb serve_verb() {
    return {
        "serve", {{"--listen"}, {"--servers"}, {"--state-dir"}, {"--config"}, {"--timezone"}}, 0, run_serve};
}

}  // namespace gpu_report
