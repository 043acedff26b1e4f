#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/summary/summary_view.h"
#include "reporter/reports/usage_filter.h"

namespace gpu_report {
namespace {

// What only Slurm's present state tells of a group.
struct GroupInSlurm {
    std::vector<GpuAllowance> allocations;
    std::vector<OwnNodes> own_nodes;
    Warnings warnings;
};

GroupInSlurm ask_slurm_about(const std::vector<std::string>& accounts, Window window,
                             const ReportContext& context) {
    GroupInSlurm group;
    const auto leave_out = [&](const Message& cause) {
        group.warnings.push_back("allocations_left_out"_msg(cause));
    };
    try {
        Warnings of_the_present;
        for (const PollResult& polled : context.poll({.jobs = JobQuery::planning,
                                        .with_holders = false,
                                        .limits = LimitQuery::of_everyone,
                                        .with_fair_share = true,
                                        .only_slurm = true},
                                                     of_the_present)) {
            if (!polled.cluster) {
                leave_out(polled.problem);
                continue;
            }
            const Cluster& cluster = *polled.cluster;
            if (auto own = find_own_nodes(cluster, accounts)) {
                group.own_nodes.push_back(std::move(*own));
            }
            AllocationReport report;
            if (cluster.limits) {
                find_allocations(cluster, "", {accounts}, report);
            } else if (cluster.config.has_database) {
                leave_out("limits_could_not_be_read"_msg);
            }
            for (GpuAllowance& row : report.rows) {
                if (row.limit_hours) {
                    row.lasting_rate = lasting_rate_of(row, cluster.config, {context.now, window.to},
                                                       zone_of_site(context.settings));
                    group.allocations.push_back(std::move(row));
                }
            }
        }
    } catch (const std::runtime_error& error) {
        leave_out(message_of(error));
    }
    return group;
}

Answer answer_summary(const ReportContext& context) {
    Options options = context.options;
    if (!options.has("period") && !options.has("since") && !options.has("until")) {
        options.add("period", "last-month");
    }
    const Format format = format_in(options);
    const Window window = window_in(options, context.now, context.zone);
    if (window.from >= context.now) {
        throw InputError(
            "not_begun_yet_choose_earlier"_msg(name_of(CalendarUnit::day, window.from, context.zone)));
    }
    const UsageFilter filter = usage_filter(context);
    GroupInSlurm group =
        filter.accounts.empty() ? GroupInSlurm{} : ask_slurm_about(filter.accounts, window, context);
    Summary summary;
    Answer result = context.read_history(
        {.filter = filter,
         .with_tariff = true,
         .is_of_whole_cluster = filter.accounts.empty(),
         .running_figures = window.to < context.now - k_day ? HistoryNeeds::Freshness::none
                                                            : HistoryNeeds::Freshness::in_totals},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            summary = find_summary(history, filter, window, group.own_nodes, usage, warnings);
            check_filter(filter, history, usage);
        });
    summary.allocations = std::move(group.allocations);
    std::ranges::move(group.warnings, std::back_inserter(result.warnings));
    const auto page = [&] {
        const Sheet sheet = summary_sheet(summary, context.zone, context.now, result.warnings);
        return sheets_html(sheet.title, {sheet});
    };
    return result.draw(
        format,
        {[&] { return sheet_text(summary_sheet(summary, context.zone, context.now, {}), context.style); },
         [&] { return summary_json(summary, context.zone); }, [&] { return summary_csv(summary); }, page});
}

}  // namespace

Report summary_report() {
    return {.title = "report_summary"_msg,
            .flags = report_flags(
                {SharedFlags::window},
                {{"--period-summary", Flag::on_off}, {"--html", Flag::on_off}, {"-A,--account"}}),
            .chosen_by = {"period-summary"},
            .routes = {{"summary", "period-summary"}},
            .answer = answer_summary};
}

}  // namespace gpu_report
