#include <algorithm>

#include "reporter/reports/all_reports.h"
#include "reporter/reports/free/free_view.h"
#include "reporter/reports/live_query.h"

namespace gpu_report {
namespace {

Answer answer_free(const ReportContext& context) {
    const LiveDetail detail = context.options.has("summary") ? LiveDetail::summary : LiveDetail::nodes;
    const bool names_holders = format_in(context.options) == Format::json && detail == LiveDetail::nodes;
    const Options& options = context.options;
    const JobRequest request{.filter = node_filter(options),
                             .account = name_for_job_in(options, "account"),
                             .qos = name_for_job_in(options, "qos")};
    const std::string user = other_user_in(context);
    LiveQuery live(context,
                   {.jobs = names_holders ? JobQuery::overview : JobQuery::queued,
                    .with_holders = names_holders,
                    .limits = limits_for_accounts(
                        options, user.empty() ? LimitQuery::if_they_decide_access : LimitQuery::of_caller),
                    .user = user},
                   request, LiveQuery::Counts::free_gpus);
    live.warn_of_what_is_free();
    Answer result = live.answer({[&] { return free_text(live.reports, detail, context.style); },
                                 [&] { return clusters_json(live.reports, detail); },
                                 [&] { return free_csv(live.reports); }});
    result.is_unknown = std::ranges::all_of(live.reports.clusters, [&](const FreeReport& report) {
        // An older snapshot may never have had the limits.
        return (report.lacks_limits && !options.has("test-from-log")) ||
               (report.counts.free == 0 && !report.caveats.empty());
    });
    return result;
}

}  // namespace

Report free_report() {
    return {
        .title = title_for_flag("free"),
        .is_live = true,
        .answers_as_user = true,
        .flags =
            report_flags({SharedFlags::live, SharedFlags::place, SharedFlags::people, SharedFlags::billing},
                         {{"--free", Flag::on_off}, {"--summary", Flag::on_off}}),
        .chosen_by = {"free"},
        .routes = {{"free", "free"}},
        .answer = answer_free,
        .is_impersonal = [](const Options& options) { return !options.has("user") && !options.has("me"); }};
}

}  // namespace gpu_report
