#include "reporter/reports/all_reports.h"
#include "reporter/reports/live_query.h"
#include "reporter/reports/map/map_view.h"

namespace gpu_report {
namespace {

Answer answer_map(const ReportContext& context) {
    const auto shows = [&](const char* flag) {
        return context.options.has(flag) || context.options.has("full");
    };
    const MapOptions options{shows("index"), shows("gpu-memory"), shows("gpu-util"), context.shows_only_mine,
                             picks_jobs(context.options)};
    LiveQuery live(context,
                   {.jobs = JobQuery::overview,
                    .limits = limits_for_accounts(context.options, LimitQuery::if_they_decide_access),
                    .with_telemetry = options.needs_telemetry()});
    live.keep_picked_holders();
    live.warn_of_what_is_free();
    return live.answer({[&] { return map_text(live.reports, options, context.style); },
                        [&] { return map_json(live.reports, options); },
                        [&] { return map_csv(live.reports, options); }});
}

}  // namespace

Report map_report() {
    return {.title = "report_map"_msg,
            .is_live = true,
            .flags = report_flags({SharedFlags::live, SharedFlags::place, SharedFlags::people,
                                   SharedFlags::billing, SharedFlags::job_name},
                                  {{"--map", Flag::on_off},
                                   {"-i,--index", Flag::on_off},
                                   {"--gpu-memory", Flag::on_off},
                                   {"--gpu-util", Flag::on_off},
                                   {"-f,--full", Flag::on_off},
                                   {"-l,--loop", Flag::value, true}}),
            .chosen_by = {},
            .default_option = {"map", ""},
            .routes = {{"map"}},
            .answer = answer_map,
            // The drawing marks the viewer's own jobs.
            .is_impersonal = [](const Options& options) {
                return format_in(options) != Format::text && !picks_jobs(options);
            }};
}

}  // namespace gpu_report
