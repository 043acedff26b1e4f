#include <algorithm>

#include "reporter/reports/all_reports.h"
#include "reporter/reports/fit/fit_view.h"
#include "reporter/reports/fit/request_flags.h"
#include "reporter/reports/free/live_query.h"

namespace gpu_report {
namespace {

// The cluster with the most room comes first, in `reports` too.
std::vector<FitReport> find_fits(LiveReports& reports, const FitRequest& request) {
    std::vector<FitReport> fits;
    for (const FreeReport& report : reports.clusters) {
        fits.push_back(find_fit(*report.cluster, request));
    }
    std::ranges::stable_sort(fits, {}, [](const FitReport& fit) {
        return std::tuple(fit.options.empty(), fit.cluster->is_stale,
                          !fit.options.empty() && fit.options.front().needs_boot,
                          -std::ssize(fit.node_names()), fit.earliest.value_or(k_max_time));
    });
    std::ranges::sort(reports.clusters, {}, [&](const FreeReport& report) {
        return std::ranges::find(fits, report.cluster, &FitReport::cluster);
    });
    return fits;
}

Answer answer_fit(const ReportContext& context) {
    FitRequest request = fit_request(context.options, context.settings);
    request.zone = context.zone;
    LiveQuery live(context,
                   {.jobs = JobQuery::planning,
                    .limits = LimitQuery::of_caller,
                    .with_telemetry = request.min_vram_mib.has_value()},
                   request.filter);
    const std::vector<FitReport> fits = find_fits(live.reports, request);
    for (const FitReport& fit : fits) {
        live.warn_of(fit.caveats, *fit.cluster);
    }
    const LiveDetail detail = context.options.has("summary") ? LiveDetail::summary : LiveDetail::nodes;
    Answer result = live.answer({[&] { return fit_text(live.reports, fits, request, context.style); },
                                 [&] { return fit_json(live.reports, fits, request, detail); },
                                 [&] { return fit_csv(fits); }});
    result.is_no = fits.front().options.empty();
    const bool has_hope =
        !live.reports.unreachable.empty() || std::ranges::any_of(fits, &FitReport::could_ever_fit);
    result.is_worth_waiting = result.is_no ? has_hope : fits.front().cluster->is_stale;
    return result;
}

}  // namespace

Report fit_report() {
    std::vector<Flag> flags{{"--free", Flag::on_off}};
    std::ranges::copy(fit_flags(), std::back_inserter(flags));
    std::vector<std::string_view> names;
    std::ranges::transform(flags, std::back_inserter(names), &Flag::name);
    flags.push_back({"--summary", Flag::on_off});
    return {.title = "a fit request",
            .is_live = true,
            .flags = report_flags({SharedFlags::live, SharedFlags::place, SharedFlags::billing}, flags),
            .chosen_by = names,
            .default_option = {"gpus", "1"},
            .routes = {{"free", "free"}},
            .answer = answer_fit};
}

}  // namespace gpu_report
