#include "reporter/cli/live.h"
#include "reporter/views/free_view.h"

namespace gpu_report {

ExitCode run_free(Invocation& call) {
    LiveOptions options;
    // Only JSON names the holders.
    if (call.arguments.format == Format::json) {
        options.jobs = JobQuery::holders;
    }
    const Look look(call, options, false, call.warnings);
    return call.answer({[&] { return free_text(look.reports, call.style); },
                        [&] { return clusters_json(look.reports, false); },
                        [&] { return free_csv(look.reports); }});
}

}  // namespace gpu_report
