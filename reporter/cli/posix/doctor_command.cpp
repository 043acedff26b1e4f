#include <string_view>
#include <vector>

#include "reporter/cli/commands.h"
#include "reporter/doctor/doctor.h"

namespace gpu_report {
namespace {

ExitCode run_doctor(Invocation& call) {
    const std::vector<CheckResult> results = examine_site(call.settings);
    call.print(
        {[&] { return doctor_text(results, call.style); }, [&] { return doctor_json(results); }, nullptr});
    if (count_of(results, Diagnostic::Level::problem) > 0) {
        return ExitCode::no;
    }
    return call.options.has("strict") && count_of(results, Diagnostic::Level::warning) > 0
               ? ExitCode::source_failed
               : ExitCode::answered;
}

}  // namespace

Verb doctor_verb() {
    return {"doctor", {{"--json"}, {"--strict"}, {"--state-dir"}, {"--config"}}, 0, run_doctor};
}

}  // namespace gpu_report
