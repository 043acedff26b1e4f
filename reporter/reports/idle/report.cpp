#include <algorithm>

#include "reporter/reports/all_reports.h"
#include "reporter/reports/idle/idle_view.h"
#include "reporter/reports/live_query.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

void read_open_runs(const ReportContext& context, LiveQuery& live, IdleRule& rule) {
    std::vector<JobId> ids;
    for (const FreeReport& one : live.reports.clusters) {
        std::ranges::transform(one.cluster->jobs, std::back_inserter(ids),
                               [](const Job& job) { return job.info.id; });
    }
    const Answer read = context.read_history(
        {.is_total = false, .running_figures = HistoryNeeds::Freshness::needed},
        [&](History& history, const UsageContext&, Warnings&) { rule.runs = runs_going_on(history, ids); });
    live.warnings.insert(live.warnings.end(), read.warnings.begin(), read.warnings.end());
}

Answer answer_idle(const ReportContext& context) {
    IdleRule rule;
    if (const auto text = context.options.text("for")) {
        rule.least_time = parse_duration(*text);
        if (rule.least_time.value_or(0) <= 0) {
            throw InputError("cannot_read_idle_time"_msg(quote(*text)));
        }
    }
    LiveQuery live(context,
                   {.jobs = context.options.has("account") || context.options.has("qos") ? JobQuery::overview
                                                                                         : JobQuery::holders,
                    .limits = limits_for_accounts(context.options, LimitQuery::none),
                    .with_telemetry = !rule.least_time});
    live.apply_only_mine();
    if (rule.least_time) {
        read_open_runs(context, live, rule);
    }
    rule.below_percent = context.settings.idle_below_percent;
    IdleReport report = find_idle(live.reports.clusters, rule);
    if (picks_jobs(context.options)) {
        std::map<const Cluster*, std::function<bool(const JobInfo&)>> picks;
        for (const FreeReport& one : live.reports.clusters) {
            picks[one.cluster] = live.job_filter(*one.cluster);
        }
        std::erase_if(report.jobs, [&](const IdleJob& entry) {
            return !picks.at(entry.idle.front().cluster)(entry.job->info);
        });
        report.busy_without_job.clear();
        report.is_of_some_users = true;
    }
    if (!report.has_readings && report.unmeasured > 0) {
        live.warnings.emplace_back("how_to_get_readings"_msg);
        throw SourceError("no_gpu_has_reading"_msg(joined(live.warnings, "; ")));
    }
    return live.answer({[&] { return idle_text(report, rule, live.reports.is_of_several(), context.style); },
                        [&] { return idle_json(report); }, [&] { return idle_csv(report); }});
}

}  // namespace

Report idle_report() {
    return {
        .title = title_for_flag("idle"),
        .is_live = true,
        .uses_both_sources = true,
        .flags = report_flags({SharedFlags::live, SharedFlags::place, SharedFlags::people,
                               SharedFlags::billing, SharedFlags::job_name},
                              {{"--idle", Flag::on_off}, {"--for"}}),
        .chosen_by = {"idle"},
        .routes = {{"idle"}},
        .answer = answer_idle,
        .is_impersonal = [](const Options& options) { return !picks_jobs(options) && !options.has("for"); }};
}

}  // namespace gpu_report
