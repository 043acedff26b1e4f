#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/failures/failures_view.h"
#include "reporter/reports/usage_filter.h"

namespace gpu_report {
namespace {

Answer answer_failures(const ReportContext& context) {
    const Options& options = context.options;
    const FailuresRequest request{window_in(options, context.now, context.zone), usage_filter(context),
                                  keys_in(options), options.positive<size_t>("top")};
    FailuresReport report;
    Answer result =
        context.read_history({.filter = request.filter, .tells_nodes_apart = by_place(request.keys)},
                             [&](History& history, const UsageContext& usage, Warnings& warnings) {
                                 report = find_failures(history, request, usage, warnings);
                                 check_filter(request.filter, history, usage);
                             });
    return result.draw(
        format_in(options),
        {[&] { return failures_text(report, context.zone, context.style); },
         [&] { return failures_json(report, context.zone); }, [&] { return failures_csv(report); }});
}

}  // namespace

Report failures_report() {
    return {.title = title_for_flag("failures"),
            .flags = report_flags({SharedFlags::place, SharedFlags::people, SharedFlags::window,
                                   SharedFlags::billing, SharedFlags::job_name},
                                  {{"--failures", Flag::on_off},
                                   {"--all-jobs", Flag::on_off},
                                   {"--group"},
                                   {"--state"},
                                   {"--by"},
                                   {"--top"}}),
            .chosen_by = {"failures"},
            .routes = {{"failures", "failures"}},
            .answer = answer_failures};
}

}  // namespace gpu_report
