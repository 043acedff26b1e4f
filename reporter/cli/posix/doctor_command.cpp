#include <string_view>
#include <vector>

#include "reporter/cli/commands.h"
#include "reporter/config/slurm_files.h"
#include "reporter/doctor/doctor.h"

namespace gpu_report {
namespace {

ExitCode run_doctor(Invocation& call) {
    const SiteExamination found =
        examine_site(call.settings, call.options.text("node").value_or(name_of_this_node()));
    const std::vector<CheckResult>& results = found.results;
    call.print(
        {[&] { return doctor_text(results, call.style); }, [&] { return doctor_json(found); }, nullptr});
    if (count_of(results, Diagnostic::Level::problem) > 0) {
        return ExitCode::no;
    }
    return call.options.has("strict") && count_of(results, Diagnostic::Level::warning) > 0
               ? ExitCode::source_failed
               : ExitCode::answered;
}

}  // namespace

Verb doctor_verb() {
    return {"doctor", {{"--node"}, {"--json"}, {"--strict"}, {"--state-dir"}, {"--config"}}, 0, run_doctor};
}

}  // namespace gpu_report
