#include "reporter/reports/report.h"
#include <algorithm>
#include <set>

#include "reporter/accounting/bills/budgets.h"
#include "reporter/accounting/totals/check_filter.h"
#include "reporter/model/names.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/views/budgets_view.h"

namespace gpu_report {
namespace {

// A user is bound by the budgets of their accounts, and an account by those above it.
std::set<std::string> binding_accounts(History& history, const UsageFilter& filter,
                                       const std::map<std::string, std::vector<std::string>>& members,
                                       const UsageContext& context) {
    history.scan(RowSelection::nothing(), [](const RowBatch&) {});
    const Dictionary& dictionary = history.dictionary();
    std::set<std::pair<std::string, std::string>> used;
    for (const std::string& account : filter.accounts) {
        used.emplace("", to_lower(account));
    }
    for (const auto& [user, accounts] : members) {
        std::ranges::for_each(accounts, [&](const std::string& account) { used.emplace("", account); });
    }
    for (const Labels& labels : dictionary.labels()) {
        if (const std::string& user = dictionary.name(labels.user);
            std::ranges::count(filter.users, user) > 0 && !members.contains(user)) {
            used.emplace(dictionary.name(labels.cluster), dictionary.name(labels.account));
        }
    }
    std::set<std::string> accounts{"root"};
    for (const auto& [cluster, account] : used) {
        std::ranges::copy(context.site().lineage(cluster, account), std::inserter(accounts, accounts.end()));
    }
    return accounts;
}

Json budgets_json(const std::vector<BudgetUse>& budgets) {
    Json list = Json::array();
    for (const BudgetUse& budget : budgets) {
        Json days = Json::array();
        for (const auto& [day, used] : budget.by_day) {
            days.add(
                Fields().add("day", name_of(CalendarUnit::day, day, budget.zone)).add("used", used).json());
        }
        list.add(budget_json(budget).set("by_day", days));
    }
    return std::move(Json::object().set("budgets", list));
}

std::string budgets_csv(const std::vector<BudgetUse>& budgets) {
    return csv_of(budgets, [](const BudgetUse& budget) {
        const bool of_user = budget.holder == Budget::Holder::user;
        return budget_fields(budget)
            .add_text("account", of_user ? "" : budget.name)
            .add_text("user", of_user ? budget.name : "")
            .add_last("problems", joined(budget.problems, "; ").text());
    });
}

Answer answer_budgets(const ReportContext& context) {
    const UsageFilter filter = usage_filter(context);
    const Window window = window_in(context.options, context.now, context.zone);
    const bool is_of_all = filter.users.empty() && filter.accounts.empty();
    Warnings of_members;
    const auto members = associated_accounts(
        [&](Warnings& warnings) {
            return context.poll(
                {.with_holders = false, .limits = LimitQuery::of_everyone, .only_slurm = true}, warnings);
        },
        filter.users, of_members);
    std::vector<BudgetUse> budgets;
    Answer result = context.read_history(
        {.filter = filter, .with_tariff = true, .is_total = !is_of_all},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            const std::set<std::string> accounts = binding_accounts(history, filter, members, usage);
            check_filter(filter, history, usage);
            std::ranges::copy(of_members, std::back_inserter(warnings));
            const auto is_wanted = [&](const Budget& budget) {
                return is_of_all || (budget.holder == Budget::Holder::user
                                         ? std::ranges::count(filter.users, budget.name) > 0
                                         : accounts.contains(budget.name));
            };
            budgets =
                find_budget_use(history, is_wanted, budget_time_for(window, usage),
                                !is_of_all && format_in(context.options) == Format::json, usage, warnings);
        });
    const auto text = [&] {
        return budgets.empty() ? context.style.line("no_budget_in_force"_msg)
                               : budget_table(budgets, context.style);
    };
    return result.draw(format_in(context.options),
                       {text, [&] { return budgets_json(budgets); }, [&] { return budgets_csv(budgets); }});
}

}  // namespace

Report budgets_report() {
    return {.title = title_for_flag("budgets"),
            .flags = report_flags({SharedFlags::people},
                                  {{"--budgets", Flag::on_off}, {"-A,--account"}, {"--period"}}),
            .chosen_by = {"budgets"},
            .routes = {{"budgets", "budgets"}},
            .answer = answer_budgets};
}

}  // namespace gpu_report
