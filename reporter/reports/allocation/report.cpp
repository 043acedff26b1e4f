#include <algorithm>

#include "reporter/accounting/bills/budgets.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/allocation/allocation_view.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/live_query.h"
#include "reporter/views/budgets_view.h"

namespace gpu_report {
namespace {

// With no user named, it is the caller, or else the named accounts that the caller is not in.
std::vector<std::string> users_for(const LiveQuery& live, const Cluster& cluster,
                                   const std::vector<std::string>& accounts) {
    const std::string& me = cluster.caller.user;
    std::vector<std::string> users = live.users_in(cluster);
    const auto is_member = [&](const std::string& account) {
        return cluster.limits &&
               std::ranges::any_of(cluster.limits->associations, [&](const Association& one) {
                   return one.user == me && equals_ignoring_case(one.account, account);
               });
    };
    return users.empty() ? std::vector{std::ranges::all_of(accounts, is_member) ? me : ""} : users;
}

std::vector<BudgetUse> budgets_of(const UsageFilter& holders, const ReportContext& context,
                                  Warnings& warnings) {
    std::vector<BudgetUse> budgets;
    try {
        if (!context.settings.budgets.empty()) {
            context.read_history({.with_tariff = true, .is_total = false},
                                 [&](History& history, const UsageContext& usage, Warnings&) {
                                     budgets = find_budget_use(
                                         history,
                                         [&](const Budget& budget) { return concerns(budget, {}, holders); },
                                         context.now, false, usage, warnings);
                                 });
        }
    } catch (const std::runtime_error& error) {
        warnings.push_back("site_budgets_left_out"_msg(message_of(error)));
    }
    return budgets;
}

Answer answer_allocation(const ReportContext& context) {
    const Options& options = context.options;
    const std::vector<std::string> accounts = options.list("account");
    LiveQuery live(
        context,
        {.jobs = JobQuery::planning,
         .with_holders = false,
         .limits = options.has("user") || !accounts.empty() ? LimitQuery::of_everyone : LimitQuery::of_caller,
         .with_fair_share = true,
         .only_slurm = true,
         .whole_users = options.list("user"),
         .needs_login = !options.has("user") && accounts.empty()},
        LiveQuery::Counts::nothing);
    const AllocationFilter filter{accounts, options.list("qos"), node_filter(options)};
    AllocationReport report;
    UsageFilter holders;
    std::vector<std::string> known_accounts;
    for (const FreeReport& one : live.reports.clusters) {
        const Cluster& cluster = *one.cluster;
        if (cluster.is_host) {
            continue;
        }
        const std::vector<std::string> users = users_for(live, cluster, accounts);
        std::ranges::copy(users, std::back_inserter(holders.users));
        if (!cluster.config.has_database) {
            report.notes.push_back("no_slurmdbd_so_slurm_sets"_msg(cluster.name));
        } else if (!cluster.limits && !live.reports.is_of_several()) {
            throw SourceError(joined({"limits_could_not_be_read"_msg, joined(live.warnings, "; ")}, ": "));
        }
        for (const std::string& user : cluster.limits ? users : std::vector<std::string>{}) {
            const size_t before = report.rows.size();
            find_allocations(cluster, user, filter, report);
            if (report.rows.size() == before && !user.empty()) {
                report.notes.push_back(accounts.empty() && !filter.is_of_some_jobs()
                                           ? "no_slurm_account_on"_msg(user, cluster.name)
                                           : "no_such_slurm_account_on"_msg(user, cluster.name));
            }
            std::ranges::transform(cluster.limits.value().associations, std::back_inserter(known_accounts),
                                   &Association::account);
        }
    }
    if (!known_accounts.empty()) {
        require_known("account_3"_msg, accounts, distinct(std::move(known_accounts)),
                      NameScope::visible_names);
    }
    holders.accounts = report.accounts.empty() ? accounts : report.accounts;
    const std::vector<BudgetUse> budgets = budgets_of(holders, context, live.warnings);
    const auto json = [&] {
        Json list = Json::array();
        std::ranges::for_each(budgets, [&](const BudgetUse& budget) { list.add(budget_json(budget)); });
        return std::move(allocation_json(report).set("budgets", list));
    };
    const auto text = [&] {
        return allocation_text(report, live.reports.is_of_several(), context.style) +
               (budgets.empty() ? "" : "\n" + budget_table(budgets, context.style)) +
               unreachable_lines(live.reports, context.style);
    };
    Answer result = live.answer({text, json, [&] { return allocation_csv(report); }});
    for (const FreeReport& one : live.reports.clusters) {
        if (const std::optional<Limits>& limits = one.cluster->limits; limits && limits->time) {
            result.as_of = std::min(result.as_of, limits->time);
        }
    }
    return result;
}

}  // namespace

Report allocation_report() {
    return {.title = title_for_flag("allocation"),
            .is_live = true,
            .uses_both_sources = true,
            .flags = report_flags(
                {SharedFlags::live, SharedFlags::place, SharedFlags::people, SharedFlags::billing},
                {{"--allocation", Flag::on_off}}),
            .chosen_by = {"allocation"},
            .routes = {{"allocation", "allocation"}},
            .answer = answer_allocation};
}

}  // namespace gpu_report
