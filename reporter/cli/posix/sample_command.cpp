#include "reporter/cli/commands.h"
#include "reporter/config/slurm_files.h"
#include "reporter/sampler/sampler.h"

namespace gpu_report {
namespace {

ExitCode run_sample(Invocation& call) {
    if (const auto address = call.options.text("listen")) {
        call.settings.sample_listen = *address == "none" ? "" : *address;
    }
    run_sampler(call.settings, call.options.text("node").value_or(name_of_this_node()));
    return ExitCode::answered;
}

}  // namespace

Verb sample_verb() {
    return {"sample", {{"--node"}, {"--listen"}, {"--config"}}, 0, run_sample};
}

}  // namespace gpu_report
