#include <algorithm>

#include "reporter/accounting/totals/check_filter.h"
#include "reporter/model/names.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/reports/waits/waits_view.h"

namespace gpu_report {
namespace {

// The samples tell nothing of a job but its cluster and type.
std::optional<ForecastScore> score_in(const WaitsRequest& request, const History& history,
                                      const UsageContext& usage) {
    std::vector<ForecastSample> samples;
    for (const std::string& cluster : usage.forecast_samples
                                          ? history.dictionary().values_of(&Labels::cluster)
                                          : std::vector<std::string>{}) {
        if (is_selected(request.filter.clusters, cluster)) {
            std::ranges::copy_if(usage.forecast_samples(cluster), std::back_inserter(samples),
                                 [&](const ForecastSample& one) {
                                     const Time start = one.time + one.wait;
                                     return start >= request.window.from && start < request.window.to &&
                                            is_selected(request.filter.types, one.type);
                                 });
        }
    }
    return score_forecasts(samples);
}

Answer answer_waits(const ReportContext& context) {
    const Options& options = context.options;
    WaitsRequest request{window_in(options, context.now, context.zone),
                         usage_filter(context),
                         {},
                         options.positive<size_t>("top")};
    for (const std::string& name :
         options.has("by") ? options.list("by") : std::vector<std::string>{"type"}) {
        const WaitKey key = equals_ignoring_case(name, "size") ? WaitKey() : parse_usage_key(name);
        if (std::ranges::count(request.keys, key) == 0) {
            request.keys.push_back(key);
        }
    }
    WaitsReport report;
    Answer result =
        context.read_history({.filter = request.filter, .tells_nodes_apart = by_place(request.usage_keys())},
                             [&](History& history, const UsageContext& usage, Warnings& warnings) {
                                 report = find_waits(history, request, usage);
                                 check_filter(request.filter, history, usage);
                                 if (!request.filter.picks_jobs() && request.filter.nodes.empty()) {
                                     report.forecasts = score_in(request, history, usage);
                                 }
                                 add_warnings(report.coverage, context.zone, warnings);
                                 if (report.total.unknown > 0) {
                                     warnings.push_back("with_no_submit_time"_msg(
                                         report.total.unknown, "wait_unknown_and_left_out"_msg));
                                 }
                             });
    return result.draw(format_in(options), {[&] { return waits_text(report, context.zone, context.style); },
                                            [&] { return waits_json(report, context.zone); },
                                            [&] { return waits_csv(report, context.zone); }});
}

}  // namespace

Report waits_report() {
    return {.title = title_for_flag("waits"),
            .flags = report_flags({SharedFlags::place, SharedFlags::people, SharedFlags::window,
                                   SharedFlags::billing, SharedFlags::job_name},
                                  {{"--waits", Flag::on_off},
                                   {"--all-jobs", Flag::on_off},
                                   {"--group"},
                                   {"--state"},
                                   {"--by"},
                                   {"--top"}}),
            .chosen_by = {"waits"},
            .routes = {{"waits", "waits"}},
            .answer = answer_waits};
}

}  // namespace gpu_report
