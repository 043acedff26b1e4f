#include "reporter/reports/pending/forecast_view.h"

#include <fmt/core.h>

#include "reporter/util/number_text.h"

namespace gpu_report {

Fields& add_forecast(Fields& fields, const Forecast& forecast, const TimeZone& zone) {
    const auto iso = [&](std::optional<Time> time) { return time ? format_iso(*time, zone) : ""; };
    const auto& likely = forecast.likely;
    return fields.add_text("expected_start", iso(forecast.expected()))
        .add_text("expected_from", likely                 ? "history"
                                   : forecast.slurms_plan ? "slurm"
                                   : forecast.by_limits   ? "time_limits"
                                                          : "")
        .add_text("slurm_start", iso(forecast.slurms_plan))
        .add_text("likely_from", likely ? iso(likely->from) : "")
        .add_text("likely_to", likely ? iso(likely->to) : "");
}

std::string forecast_text(const Forecast& forecast, Time now, const TimeZone& zone) {
    const auto when = [&](Time time) { return format_moment(time, now, zone); };
    const std::string plan =
        forecast.slurms_plan ? "Slurm plans it for " + when(*forecast.slurms_plan) + "." : "";
    if (const auto& likely = forecast.likely) {
        return fmt::format("Going by past jobs, it starts at about {}, likely between {} and {}.{}{}",
                           when(likely->middle), when(likely->from), when(likely->to),
                           plan.empty() ? "" : " ", plan);
    }
    return !plan.empty() ? plan
           : forecast.by_limits
               ? "If every job runs to its time limit, it starts at " + when(*forecast.by_limits) + "."
               : "";
}

}  // namespace gpu_report
