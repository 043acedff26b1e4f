#include "reporter/cli/comparison_view.h"

#include "reporter/cli/commands.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"

namespace gpu_report {
namespace {

std::string reconciliation_text(const Reconciliation& found, const TimeZone& zone, const Style& style) {
    Table table({{"title_account"_msg},
                 {"title_tres"_msg},
                 {"title_ledger"_msg, Table::Column::right},
                 {"title_sreport"_msg, Table::Column::right}});
    int64_t differing = 0;
    for (const AccountSums& sums : found.sums) {
        table.add({sums.account, k_summed_tres.at(sums.tres), format_amount(sums.ledger / k_hour),
                   format_amount(sums.sreport / k_hour)});
        for (const auto& [cause, seconds] : sums.causes) {
            table.add_note(about((seconds < 0 ? "-" : "+") + format_amount(std::abs(seconds) / k_hour),
                                 describe(cause)));
        }
        differing += sums.causes.empty() ? 0 : 1;
    }
    return whole_line("compared_with_sreport"_msg(
               describe(found.window, zone),
               differing == 0 ? "all_agree"_msg : "n_difference"_msg(differing))) +
           (table.empty() ? "" : table.draw(style));
}

Json reconciliation_json(const Reconciliation& found, const TimeZone& zone) {
    Json list = Json::array();
    for (const AccountSums& sums : found.sums) {
        Json causes = Json::array();
        for (const auto& [cause, seconds] : sums.causes) {
            causes.add(Json::object()
                           .set("cause", k_sum_cause_names.at(static_cast<size_t>(cause)))
                           .set("hours", seconds / k_hour)
                           .set("text", describe(cause)));
        }
        list.add(Json::object()
                     .set("account", sums.account)
                     .set("tres", k_summed_tres.at(sums.tres))
                     .set("ledger_hours", sums.ledger / k_hour)
                     .set("sreport_hours", sums.sreport / k_hour)
                     .set("causes", causes));
    }
    return window_fields(found.window, zone).json().set("accounts", list);
}

}  // namespace

std::string comparison_text(const SacctComparison& comparison, const TimeZone& zone, const Style& style) {
    const Message outcome =
        comparison.differences.empty() ? "all_agree"_msg : "n_difference"_msg(comparison.differences.size());
    const std::string text = whole_line("compared_with_sacct"_msg(
        comparison.jobs, comparison.cluster, describe(comparison.window, zone), outcome));
    Table table({{"title_job"_msg},
                 {"title_user"_msg},
                 {"title_ledger"_msg, Table::Column::right},
                 {"title_sacct"_msg, Table::Column::right},
                 {"title_difference"_msg}});
    const auto hours = [](std::optional<double> value) { return value ? format_amount(value) : "-"; };
    for (const JobDifference& job : comparison.differences) {
        table.add({display_id(job.job), job.job.user, hours(job.ledger_gpu_hours), hours(job.sacct_gpu_hours),
                   job.what});
    }
    return (table.empty() ? text : text + table.draw(style) + whole_line("sync_takes_over_sacct"_msg)) +
           (comparison.with_sreport ? reconciliation_text(*comparison.with_sreport, zone, style) : "");
}

Json comparison_json(const SacctComparison& comparison, const TimeZone& zone) {
    Json list = Json::array();
    for (const JobDifference& job : comparison.differences) {
        Json item = Json::object();
        item.set("id", job.job.id)
            .set("display_id", display_id(job.job))
            .set("user", job.job.user)
            .set("difference", job.what);
        list.add(
            item.set("ledger_gpu_hours", job.ledger_gpu_hours).set("sacct_gpu_hours", job.sacct_gpu_hours));
    }
    Json object = Json::object();
    object.set("cluster", comparison.cluster)
        .set("from", format_iso(comparison.window.from, zone))
        .set("to", format_iso(comparison.window.to, zone));
    object.set("jobs", comparison.jobs).set("differences", list);
    return object.set(
        "sreport", comparison.with_sreport ? reconciliation_json(*comparison.with_sreport, zone) : nullptr);
}

}  // namespace gpu_report
