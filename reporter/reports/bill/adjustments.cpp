#include "reporter/reports/bill/adjustments.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "reporter/reports/bill/statements.h"
#include "reporter/reports/totals/gaps.h"

namespace gpu_report {
namespace {

struct Balance {
    Cents billed = 0;
    Cents due = 0;
    bool is_lower_bound = false;
};

// By account and cluster.
using Balances = std::map<std::pair<std::string, std::string>, Balance>;

std::map<std::string, Balances> billed_by_period(const std::vector<Bill>& closed) {
    std::map<std::string, Balances> periods;
    for (const Bill& bill : closed) {
        for (const BillLine* line : bill.distinct_lines()) {
            periods[line->adjusts.empty() ? bill.period : line->adjusts][{line->account, line->cluster}]
                .billed += line->amount.value_or(0);
        }
    }
    return periods;
}

}  // namespace

std::vector<BillLine> find_adjustments(History& history, const std::vector<Bill>& closed,
                                       const TimeZone& zone, const UsageContext& context,
                                       Warnings& warnings) {
    std::vector<Time> cuts;
    for (const Bill& bill : closed) {
        cuts.insert(cuts.end(), {bill.window.from, bill.window.to});
    }
    Warnings of_other_periods;
    const std::vector<Charge> charges = find_charges(history, cuts, context, of_other_periods);
    auto periods = billed_by_period(closed);
    std::vector<BillLine> adjustments;
    for (const Bill& bill : closed) {
        if (!bill.currency.empty() && !context.prices.currency.empty() &&
            !equals_ignoring_case(bill.currency, context.prices.currency)) {
            warnings.push_back(
                fmt::format("{} was billed in another currency, so it is not adjusted", bill.period));
            continue;
        }
        Balances& balances = periods[bill.period];
        for (const BillLine& line : lines_in(bill.window, charges, zone, context)) {
            Balance& balance = balances[{line.account, line.cluster}];
            balance.due += line.amount.value_or(0);
            balance.is_lower_bound = balance.is_lower_bound || !line.is_complete;
        }
        const std::vector<Gap> gaps = gaps_in(history, bill.window, {});
        bool withholds = false;
        for (const auto& [key, balance] : balances) {
            const Cents difference = balance.due - balance.billed;
            const bool is_of_jobs = !key.second.empty();
            // Jobs and prices that have gone missing are no reason to pay anything back.
            if (difference < 0 && is_of_jobs && (balance.is_lower_bound || !gaps.empty())) {
                withholds = withholds || (context.has_all_of({}, {key.first}) &&
                                          std::ranges::none_of(gaps, &Gap::is_pruned));
            } else if (difference != 0) {
                adjustments.push_back(
                    {"adjustment",
                     fmt::format("adjustment of {}{}", is_of_jobs ? "" : "credits in ", bill.period),
                     fmt::format("was {}, is now {}", format_money(balance.billed),
                                 format_money(balance.due)),
                     key.first, key.second, 1, money_number(difference), difference, true, bill.period});
            }
        }
        if (withholds) {
            warnings.push_back(
                fmt::format("jobs or prices of the closed period {} are missing now, so nothing is paid back "
                            "for it; restore them",
                            bill.period));
        }
    }
    return adjustments;
}

}  // namespace gpu_report
