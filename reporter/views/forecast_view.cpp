#include "reporter/views/forecast_view.h"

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

Message forecast_text(const Forecast& forecast, Time now, const TimeZone& zone) {
    const auto when = [&](Time time) { return format_moment(time, now, zone); };
    std::vector<Message> parts;
    if (const auto& likely = forecast.likely) {
        const Message middle = when(likely->middle);
        parts.push_back(forecast.last_task
                            ? "next_task_by_past_jobs"_msg(middle, when(likely->from), when(likely->to))
                            : "going_by_past_jobs_starts"_msg(middle, when(likely->from), when(likely->to)));
    }
    if (forecast.slurms_plan) {
        parts.push_back("slurm_plans_for"_msg(when(*forecast.slurms_plan)));
    }
    if (parts.empty() && forecast.by_limits) {
        parts.push_back(forecast.last_task ? "next_task_by_limits"_msg(when(*forecast.by_limits))
                                           : "if_every_job_runs_time"_msg(when(*forecast.by_limits)));
    }
    if (!parts.empty() && forecast.last_task) {
        parts.push_back("last_task_starts"_msg(when(*forecast.last_task)));
    }
    return sentence(joined(std::move(parts), ". "));
}

}  // namespace gpu_report
