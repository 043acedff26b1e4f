#include "reporter/cli/live.h"
#include "reporter/views/idle_view.h"
#include "spank/record/text.h"

namespace gpu_report {

ExitCode run_idle(Invocation& call) {
    LiveOptions options;
    options.jobs = JobQuery::holders;
    const Look look(call, options, true, call.warnings);
    IdleRule rule;
    rule.below_percent = call.settings.idle_below_percent;
    const IdleReport report = find_idle(look.reports.clusters, rule);
    if (report.measured == 0 && report.unmeasured > 0) {
        call.warnings.emplace_back(
            "run dcgm-exporter on the nodes, or name a Prometheus under [telemetry] in the config");
        throw SourceError("no GPU has a reading: " + join(call.warnings, "; "));
    }
    return call.answer({[&] { return idle_text(report, rule, look.reports.is_of_several(), call.style); },
                        [&] { return idle_json(report); }, [&] { return idle_csv(report); }});
}

}  // namespace gpu_report
