#include <algorithm>
#include <cmath>

#include "reporter/reports/all_reports.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/live_query.h"
#include "reporter/views/pending_view.h"

namespace gpu_report {
namespace {

Message pending_headline(const std::vector<PendingJob>& rows, bool is_all) {
    int64_t jobs = 0;
    double gpus = 0;
    for (const PendingJob& row : rows) {
        jobs += row.tasks;
        gpus += row.job().request.gpu_count() * static_cast<double>(row.tasks);
    }
    if (jobs == 0) {
        return is_all ? "no_job_pending"_msg : "no_such_job_pending"_msg;
    }
    return "jobs_pending_for_gpus"_msg(jobs, std::llround(gpus));
}

Answer answer_pending(const ReportContext& context) {
    const Options& options = context.options;
    const NodeFilter filter = node_filter(options);
    LiveQuery live(context,
                   {.jobs = JobQuery::planning,
                    .with_holders = false,
                    .limits = options.has("me") && !options.has("user") ? LimitQuery::of_caller
                                                                        : LimitQuery::of_everyone,
                    .only_slurm = true},
                   LiveQuery::Counts::nothing);
    std::vector<PendingJob> rows;
    bool is_all =
        filter.types.empty() && filter.partitions.empty() && filter.nodes.empty() && !picks_jobs(options);
    for (const FreeReport& report : live.reports.clusters) {
        const Cluster& cluster = *report.cluster;
        if (cluster.is_host) {
            continue;
        }
        const std::vector<std::string> users = live.users_in(cluster);
        const auto selects = job_selector(live.scheduler_of(cluster).queue(), filter);
        const auto picks = live.job_filter(cluster);
        const auto wants = [&](const QueuedJob& entry) { return picks(entry.job->info) && selects(entry); };
        std::ranges::move(find_pending(live.scheduler_of(cluster),
                                       {wants, !context.shows_only_mine, context.settings.vram_mib_by_type}),
                          std::back_inserter(rows));
        is_all = is_all && users.empty() && !cluster.lacks_jobs;
        if (cluster.lacks_jobs && users != std::vector{cluster.caller.user}) {
            live.warnings.push_back("jobs_private_on_so_those"_msg(cluster.name));
        }
    }
    const Style& style = context.style;
    const auto text = [&] {
        return style.line(pending_headline(rows, is_all), rows.empty() ? "" : ink::k_bold) +
               (rows.empty()
                    ? ""
                    : "\n" + pending_table(rows, live.reports.is_of_several(), context.zone, style)) +
               unreachable_lines(live.reports, style);
    };
    return live.answer(
        {text, [&] { return std::move(Json::object().set("pending", pending_json(rows, context.zone))); },
         [&] { return pending_csv(rows, context.zone); }});
}

}  // namespace

Report pending_report() {
    return {.title = title_for_flag("pending"),
            .is_live = true,
            .flags = report_flags({SharedFlags::live, SharedFlags::place, SharedFlags::people,
                                   SharedFlags::billing, SharedFlags::job_name},
                                  {{"--pending", Flag::on_off}, {"-l,--loop", Flag::value, true}}),
            .chosen_by = {"pending"},
            .routes = {{"pending", "pending"}},
            .answer = answer_pending};
}

}  // namespace gpu_report
