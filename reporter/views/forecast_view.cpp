#include "reporter/views/forecast_view.h"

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
        .add_text("likely_to", likely ? iso(likely->to) : "")
        .add_text("last_task_start", iso(forecast.last_task));
}

std::string forecast_text(const Forecast& forecast, Time now, const TimeZone& zone) {
    const auto when = [&](Time time) { return format_moment(time, now, zone); };
    const std::string plan =
        forecast.slurms_plan ? "Slurm plans it for " + when(*forecast.slurms_plan) + "." : "";
    const std::string subject = forecast.last_task ? "its next task" : "it";
    const std::string last =
        forecast.last_task ? " Its last task starts at about " + when(*forecast.last_task) + "." : "";
    if (const auto& likely = forecast.likely) {
        return fmt::format("Going by past jobs, {} starts at about {}, likely between {} and {}.{}{}{}",
                           subject, when(likely->middle), when(likely->from), when(likely->to),
                           plan.empty() ? "" : " ", plan, last);
    }
    return !plan.empty()        ? plan + last
           : forecast.by_limits ? fmt::format("If every job runs to its time limit, {} starts at {}.{}",
                                              subject, when(*forecast.by_limits), last)
                                : "";
}

}  // namespace gpu_report
