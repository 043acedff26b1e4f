#include "reporter/cli/commands.h"

namespace gpu_report {
namespace {

ExitCode run_summary(Invocation& call) {
    call.options.add("period-summary");
    return run_query(call);
}

}  // namespace

Verb summary_verb() {
    return {"summary", with_document_flags({{"--since"}, {"--until"}}), 0, run_summary};
}

}  // namespace gpu_report
