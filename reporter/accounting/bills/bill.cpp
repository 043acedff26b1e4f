#include "reporter/accounting/bills/bill.h"

#include <algorithm>
#include <map>
#include <set>

#include "reporter/accounting/bills/basis.h"
#include "reporter/accounting/bills/budgets.h"
#include "reporter/accounting/bills/statements.h"
#include "reporter/model/names.h"
#include "reporter/model/period.h"

namespace gpu_report {
namespace {

Bill blank_bill(const BillRequest& request, const UsageContext& context) {
    const auto& [window, zone, accounts, issuer, closing_on] = request;
    Bill bill;
    bill.first_day = name_of(CalendarUnit::day, window.from, zone);
    bill.last_day = name_of(CalendarUnit::day, window.to - 1, zone);
    bill.period = period_text(window, zone);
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
            throw InputError("overlaps_closed_period_ask_for"_msg(bill.period, other.period));
        }
        bill.window.from = other.last_day == day_before ? other.window.to : bill.window.from;
        bill.window.to = other.first_day == day_after ? other.window.from : bill.window.to;
    }
    bill.from = format_iso(bill.window.from, zone);
    bill.to = format_iso(bill.window.to, zone);
}

bool takes_adjustments(const Bill& bill, const std::vector<Bill>& closed) {
    return !closed.empty() && closed.back().window.to == bill.window.from;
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
    std::map<std::string, Statement*> statements;
    for (Statement& statement : bill.statements) {
        statements[statement.account] = &statement;
    }
    const auto is_wanted = [&](const Budget& budget) {
        return budget.holder == Budget::Holder::account && statements.contains(budget.name);
    };
    for (const BudgetUse& use :
         find_budget_use(history, is_wanted, bill.window.to, false, context, warnings)) {
        statements.at(use.name)->budgets.push_back({use.period_name, use.unit(), use.limit, use.used,
                                                    use.left(), use.is_complete(), use.is_estimate});
    }
}

// As listed() does names.
std::vector<Message> problems_of_lines(const std::vector<const BillLine*>& lines) {
    std::set<Message> unpriced;
    std::set<Message> unknown;
    for (const BillLine* line : lines) {
        if (!line->is_complete) {
            (line->rate ? unknown : unpriced).insert(line->item);
        }
    }
    std::vector<Message> problems;
    if (!unpriced.empty()) {
        problems.push_back("config_no_price_for_some"_msg(listed(unpriced)));
    }
    if (!unknown.empty()) {
        problems.push_back("ledger_does_not_know_all"_msg(listed(unknown)));
    }
    return problems;
}

// The first period that a site closes may have any history before it.
std::vector<Message> problems_of_closing(const Bill& bill, const std::vector<Bill>& closed,
                                         const BillRequest& request, const History& history,
                                         const UsageContext& context) {
    std::vector<Message> problems;
    const auto before = std::find_if(closed.rbegin(), closed.rend(),
                                     [&](const Bill& other) { return other.window.to <= bill.window.from; });
    if (before != closed.rend() && before->window.to < bill.window.from) {
        problems.push_back("has_not_been_billed"_msg(
            blank_bill({{before->window.to, bill.window.from}, request.zone, {}, {}}, context).period));
    }
    if (const std::string cluster = request.closing_on.value_or("");
        is_among(history.dictionary().values_of(&Labels::cluster), cluster) &&
        !history.coverage(bill.window, {cluster}, context.open_runs).slurm_read_until) {
        problems.push_back("sync_never_read"_msg(cluster));
    }
    return problems;
}

// `shared` are the problems of all statements.
void note_problems(Bill& bill, const std::vector<Message>& shared, const std::vector<Charge>& charges,
                   const UsageContext& context) {
    const auto append = [](std::vector<Message>& list, const std::vector<Message>& more) {
        list.insert(list.end(), more.begin(), more.end());
    };
    std::set<std::string> accounts;
    for (Statement& statement : bill.statements) {
        std::vector<const BillLine*> lines;
        std::ranges::transform(statement.lines, std::back_inserter(lines),
                               [](const BillLine& line) { return &line; });
        append(statement.problems, problems_of_lines(lines));
        append(statement.problems, shared);
        accounts.insert(statement.account);
    }
    JobDoubts doubts;
    for (const Charge& charge : charges) {
        if (accounts.contains(account_on_bill(charge.account)) ||
            std::ranges::any_of(names_in_parents(charge.parents),
                                [&](const std::string& name) { return accounts.contains(name); })) {
            doubts.add(charge.doubts);
        }
    }
    doubts.of(Doubt::unknown_gpus) = {};
    bill.problems = doubts.describe(context.open_runs.max_open_run);
    append(bill.problems, problems_of_lines(bill.distinct_lines()));
    append(bill.problems, shared);
}

// Those of the config that no closed period's list of prices has.
std::vector<Credit> credits_not_kept(const PriceList& prices) {
    std::multiset<std::tuple<std::string, Time, Cents>> kept;
    for (const PriceList& list : prices.closed) {
        std::ranges::for_each(list.credits, [&](const Credit& credit) {
            kept.emplace(credit.account, credit.day, credit.amount);
        });
    }
    std::vector<Credit> others;
    std::ranges::copy_if(prices.credits, std::back_inserter(others), [&](const Credit& credit) {
        return !kept.extract({credit.account, credit.day, credit.amount});
    });
    return others;
}

// Version 0.1 put such a credit into a later bill.
bool may_have_one_of(const std::vector<Credit>& credits, const Bill& bill) {
    return std::ranges::any_of(credits, [&](const Credit& credit) { return credit.day < bill.window.to; });
}

// A closed period keeps its credits, so one that is dated back would otherwise be lost without a word.
void warn_of_late_credits(const std::vector<Bill>& closed, const std::vector<Credit>& late,
                          const TimeZone& zone, const UsageContext& context, Warnings& warnings) {
    std::multiset<std::pair<std::string, Cents>> given;
    std::set<std::pair<std::string, std::string>> adjusted;
    for (const Bill& bill : closed) {
        for (const BillLine* line : bill.distinct_lines()) {
            if (line->kind == "credit") {
                given.emplace(bill.period, -line->amount.value_or(0));
            } else if (line->cluster.empty()) {
                adjusted.emplace(line->adjusts, line->account);
            }
        }
    }
    for (const Credit& credit : context.prices.credits) {
        const auto bill = std::ranges::find_if(
            closed, [&](const Bill& one) { return one.window.overlaps(credit.day, credit.day); });
        if (bill != closed.end() && may_have_one_of(late, *bill) &&
            !given.extract({bill->period, credit.amount}) &&
            !adjusted.contains({bill->period, credit.account})) {
            warnings.push_back(about(
                credit.place,
                "closed_without_credit"_msg(bill->period, name_of(CalendarUnit::day, credit.day, zone))));
        }
    }
}

}  // namespace

Bill find_bill(History& history, const BillRequest& request, const UsageContext& context,
               Warnings& warnings) {
    Bill bill = blank_bill(request, context);
    const std::vector<Credit> late = credits_not_kept(context.prices);
    std::vector<Bill> closed = context.closed_bills(
        [&](const Bill& one) { return one.period == bill.period || may_have_one_of(late, one); });
    if (const auto same = std::ranges::find(closed, bill.period, &Bill::period); same != closed.end()) {
        keep_wanted(*same, request, context);
        return std::move(*same);
    }
    if (context.prices.prices.empty()) {
        throw InputError("config_no_prices_so_there"_msg);
    }
    fit_between(closed, request.zone, bill);
    if (bill.window.from >= context.open_runs.now) {
        throw InputError("not_begun_yet_choose_earlier"_msg(bill.period));
    }
    bill.is_over = bill.window.to < context.open_runs.now;

    const std::vector<Charge> charges = find_charges(history, {{bill.window.from, bill.window.to}}, context);
    std::vector<BillLine> lines = lines_in(bill.window, charges, request.zone);
    std::ranges::move(credit_lines_in(bill.window, request.zone, context), std::back_inserter(lines));
    if (takes_adjustments(bill, closed)) {
        std::ranges::copy(context.adjustments(warnings).lines, std::back_inserter(lines));
    }
    if (!context.scope.user && (closed.empty() || closed.back().window.to <= bill.window.from)) {
        warn_of_late_credits(closed, late, request.zone, context, warnings);
    }
    bill.statements = statements_of(lines, charges, context.open_runs);
    keep_wanted(bill, request, context);
    add_budgets(bill, history, context, warnings);

    const Coverage coverage = history.coverage(bill.window, {}, context.open_runs);
    std::ranges::for_each(bill.statements,
                          [&](Statement& statement) { statement.has_gap = !coverage.gaps.empty(); });
    std::vector<Message> shared = coverage.describe_gaps(request.zone);
    if (request.closing_on) {
        std::ranges::move(problems_of_closing(bill, closed, request, history, context),
                          std::back_inserter(shared));
    }
    note_problems(bill, shared, charges, context);
    warnings.insert(warnings.end(), bill.problems.begin(), bill.problems.end());
    return bill;
}

std::vector<NewBasis> find_bases(History& history, const Bill& bill, const UsageContext& context) {
    std::vector<NewBasis> bases;
    bases.push_back(basis_of(history, bill, context));
    if (Warnings told_with_the_bill;
        takes_adjustments(bill, context.closed_bills([](const Bill&) { return false; }))) {
        std::ranges::copy(context.adjustments(told_with_the_bill).bases, std::back_inserter(bases));
    }
    return bases;
}

}  // namespace gpu_report
