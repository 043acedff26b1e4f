#include "reporter/reports/bill/bill.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "reporter/reports/bill/adjustments.h"
#include "reporter/reports/bill/statements.h"
#include "reporter/reports/budgets/budgets.h"
#include "reporter/reports/names.h"
#include "reporter/reports/totals/gaps.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

Bill blank_bill(const BillRequest& request, const UsageContext& context) {
    const auto& [window, zone, accounts, issuer] = request;
    Bill bill;
    bill.first_day = name_of(CalendarUnit::day, window.from, zone);
    bill.last_day = name_of(CalendarUnit::day, window.to - 1, zone);
    bill.period = bill.first_day + ".." + bill.last_day;
    for (const CalendarUnit unit : {CalendarUnit::day, CalendarUnit::week, CalendarUnit::month,
                                    CalendarUnit::quarter, CalendarUnit::year}) {
        bill.period =
            unit_around(unit, window.from, zone) == window ? name_of(unit, window.from, zone) : bill.period;
    }
    bill.window = window;
    bill.timezone = zone.name();
    bill.currency = context.prices.currency;
    bill.issuer = issuer;
    return bill;
}

// Even if the site's zone has changed, no hour is billed twice or not at all.
void fit_between(const std::vector<Bill>& closed, const TimeZone& zone, Bill& bill) {
    const std::string day_before = name_of(CalendarUnit::day, bill.window.from - 1, zone);
    const std::string day_after = name_of(CalendarUnit::day, bill.window.to, zone);
    for (const Bill& other : closed) {
        if (other.first_day <= bill.last_day && bill.first_day <= other.last_day) {
            throw InputError(fmt::format(
                "{0} overlaps the closed period {1}; ask for {1} by itself, or for a period beside it",
                bill.period, other.period));
        }
        bill.window.from = other.last_day == day_before ? other.window.to : bill.window.from;
        bill.window.to = other.first_day == day_after ? other.window.from : bill.window.to;
    }
    bill.from = format_iso(bill.window.from, zone);
    bill.to = format_iso(bill.window.to, zone);
}

// An account that was asked for and used nothing gets an empty statement.
void keep_wanted(Bill& bill, const BillRequest& request, const UsageContext& context) {
    std::erase_if(bill.statements, [&](const Statement& statement) {
        return !is_selected(request.accounts, statement.account) ||
               !context.has_all_of({}, {statement.account});
    });
    for (const std::string& account : request.accounts) {
        if (std::ranges::count(bill.statements, to_lower(account), &Statement::account) == 0) {
            bill.statements.push_back({to_lower(account)});
        }
    }
}

void add_budgets(Bill& bill, History& history, const UsageContext& context, Warnings& warnings) {
    const auto statement_for = [&](const std::string& account) {
        return std::ranges::find(bill.statements, account, &Statement::account);
    };
    const auto is_wanted = [&](const Budget& budget) {
        return budget.holder == Budget::Holder::account &&
               statement_for(budget.name) != bill.statements.end();
    };
    for (const BudgetUse& use :
         find_budget_use(history, is_wanted, bill.window.to, false, context, warnings)) {
        statement_for(use.name)->budgets.push_back(
            {use.period_name, use.unit(), use.limit, use.used, use.left(), !use.is_lower_bound});
    }
}

void note_problems(Bill& bill, const History& history) {
    std::set<std::string> unpriced;
    std::set<std::string> unknown;
    for (const BillLine* line : bill.distinct_lines()) {
        if (!line->is_complete) {
            (line->rate ? unknown : unpriced).insert(line->item);
        }
    }
    if (!unpriced.empty()) {
        bill.problems.push_back(fmt::format("the config has no price for some {}; add one to [prices]",
                                            listed({unpriced.begin(), unpriced.end()})));
    }
    if (!unknown.empty()) {
        bill.problems.push_back(
            fmt::format("the ledger does not know all {}; `gpu-report import` can add them",
                        listed({unknown.begin(), unknown.end()})));
    }
    if (const std::vector<Gap> gaps = gaps_in(history, bill.window, {}); !gaps.empty()) {
        bill.problems.push_back("the ledger has a gap in the period: " + gaps.front().cause);
        std::ranges::for_each(bill.statements, [](Statement& statement) { statement.has_gap = true; });
    }
}

}  // namespace

Bill find_bill(History& history, const BillRequest& request, const UsageContext& context,
               Warnings& warnings) {
    Bill bill = blank_bill(request, context);
    std::vector<Bill> closed = context.closed_bills();
    if (const auto same = std::ranges::find(closed, bill.period, &Bill::period); same != closed.end()) {
        keep_wanted(*same, request, context);
        return std::move(*same);
    }
    if (context.prices.prices.empty()) {
        throw InputError(
            "the config has no prices, so there is nothing to bill; add a section such as [prices] with a100 "
            "= 2.50");
    }
    fit_between(closed, request.zone, bill);
    if (bill.window.from >= context.open_runs.now) {
        throw InputError(bill.period + " has not begun yet; choose an earlier period");
    }
    bill.is_over = bill.window.to < context.open_runs.now;

    const std::vector<Charge> charges =
        find_charges(history, {bill.window.from, bill.window.to}, context, warnings);
    std::vector<BillLine> lines = lines_in(bill.window, charges, request.zone, context);
    if (!closed.empty() && closed.back().window.to == bill.window.from) {
        std::ranges::move(find_adjustments(history, closed, request.zone, context, warnings),
                          std::back_inserter(lines));
    }
    bill.statements = statements_of(lines, charges, context.site());
    keep_wanted(bill, request, context);
    add_budgets(bill, history, context, warnings);
    note_problems(bill, history);
    warnings.insert(warnings.end(), bill.problems.begin(), bill.problems.end());
    if (gaps_in(history, bill.window, {}).empty()) {
        warn_of_missing_history(history, bill.window, true, {}, request.zone, warnings);
    }
    return bill;
}

}  // namespace gpu_report
