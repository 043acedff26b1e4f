#include "reporter/accounting/bills/adjustments.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "reporter/accounting/bills/basis.h"
#include "reporter/accounting/bills/first_basis.h"
#include "reporter/model/names.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

bool have_same_quantities(const BillBasis::Job& a, const BillBasis::Job& b) {
    return std::ranges::equal(a.quantities, b.quantities, [](const auto& one, const auto& other) {
        return one.first == other.first && std::abs(one.second - other.second) <= 1e-6 + one.second * 1e-12;
    });
}

std::vector<Cents> amounts_by_line(const BillBasis& basis) {
    std::vector<double> quantities(basis.lines.size());
    for (const auto& [key, job] : basis.jobs) {
        for (const auto& [line, quantity] : job.quantities) {
            quantities[line] += quantity;
        }
    }
    std::vector<Cents> amounts;
    for (const BillBasis::Line& line : basis.lines) {
        amounts.push_back(line.price < 0
                              ? 0
                              : amount_for(quantities[amounts.size()], Quantities::unit_of(line.resource),
                                           basis.prices.prices[static_cast<size_t>(line.price)].per_hour));
    }
    return amounts;
}

// Brings the basis up to date with the jobs that have all the records that they were billed by, and more.
// Returns their ids, by the lines that they change.
std::map<uint32_t, std::set<JobId>> take_new_evidence(PeriodJobs& present, BillBasis& basis, const Bill& bill,
                                                      const UsageContext& context, Warnings& warnings) {
    for (const auto& [key, job] : basis.jobs) {
        present.jobs.try_emplace(key);
    }
    std::erase_if(present.jobs, [&](const auto& job) {
        const auto billed = basis.jobs.find(job.first);
        return billed != basis.jobs.end() && have_same_quantities(billed->second, job.second);
    });
    add_records(present, context);
    std::map<uint32_t, std::set<JobId>> changed;
    JobCount without_end;
    for (auto& [key, job] : present.jobs) {
        BillBasis::Job& billed = basis.jobs[key];
        if (job.records.size() <= billed.records.size() ||
            !std::ranges::includes(job.records, billed.records)) {
            continue;
        }
        if (present.with_lost_end.contains(key)) {
            without_end.add({1, key.second});
            continue;
        }
        for (const BillBasis::Job* version : {&billed, &job}) {
            for (const auto& [line, quantity] : version->quantities) {
                changed[line].insert(key.second);
            }
        }
        billed = std::move(job);
    }
    if (without_end.any()) {
        warnings.push_back(without_end.describe("ran_in_closed_period"_msg(bill.period)));
    }
    return changed;
}

void adjust(History& history, const Bill& bill, BillBasis& basis, const UsageContext& context,
            std::vector<BillLine>& lines, Warnings& warnings) {
    struct Balance {
        Cents billed = 0;
        Cents due = 0;
        std::set<JobId> jobs;
    };
    PeriodJobs present = jobs_in(history, bill.window, basis, context);
    const std::vector<Cents> billed = amounts_by_line(basis);
    auto changed = take_new_evidence(present, basis, bill, context, warnings);
    const std::vector<Cents> due = amounts_by_line(basis);
    std::map<BillBasis::Line, Balance> balances;
    std::set<std::string> unpriced;
    for (uint32_t place = 0; place < basis.lines.size(); ++place) {
        const BillBasis::Line& line = basis.lines[place];
        Balance& balance = balances[{line.account, line.cluster, line.parents, {}, {}}];
        balance.billed += billed[place];
        balance.due += due[place];
        if (line.price < 0 && changed.contains(place)) {
            unpriced.emplace(type_name(line.type));
        }
        balance.jobs.merge(changed[place]);
    }
    for (const auto& [of, balance] : balances) {
        if (balance.due != balance.billed) {
            std::vector<std::string> ids;
            std::ranges::transform(balance.jobs, std::back_inserter(ids),
                                   [](JobId id) { return std::to_string(id); });
            lines.push_back(adjustment_line(bill.period, of, balance.billed, balance.due,
                                            "by_new_records_of_job"_msg(listed(ids, 3), ids.size())));
        }
    }
    if (!unpriced.empty()) {
        warnings.push_back("closed_with_no_price_for"_msg(bill.period, listed(unpriced)));
    }
}

}  // namespace

BillLine adjustment_line(const std::string& period, const BillBasis::Line& of, Cents billed, Cents due,
                         const Message& detail) {
    return {"adjustment",
            "adjustment"_msg(period),
            joined({"now"_msg(format_money(billed), format_money(due)), detail}, ", "),
            of.account,
            of.cluster,
            1,
            money_number(due - billed),
            due - billed,
            true,
            period,
            of.parents};
}

Adjustments find_adjustments(History& history, const std::vector<ClosedPeriod>& closed, const TimeZone& zone,
                             const UsageContext& context, Warnings& warnings) {
    std::vector<Window> windows;
    std::ranges::transform(closed, std::back_inserter(windows),
                           [](const ClosedPeriod& period) { return period.bill.window; });
    const std::vector<uint64_t> fingerprints =
        closed.empty() ? std::vector<uint64_t>{} : fingerprints_of(history, windows, context);
    Adjustments found;
    for (size_t i = 0; i < closed.size(); ++i) {
        const ClosedPeriod& period = closed[i];
        if (period.fingerprint == fingerprints[i]) {
            continue;
        }
        std::vector<BillLine> lines;
        std::optional<BillBasis> basis;
        if (period.read_basis) {
            adjust(history, period.bill, basis.emplace(period.read_basis()), context, lines, warnings);
        } else {
            basis = find_first_basis(history, period.bill, closed, zone, context, lines, warnings);
        }
        if (!lines.empty() && !context.prices.has_currency(period.bill.currency)) {
            warnings.push_back("billed_in_another_currency_so"_msg(period.bill.period));
            continue;
        }
        std::ranges::move(lines, std::back_inserter(found.lines));
        if (basis) {
            found.bases.push_back({period.bill.first_day, fingerprints[i], std::move(*basis)});
        }
    }
    return found;
}

}  // namespace gpu_report
