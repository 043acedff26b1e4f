#include "reporter/accounting/bills/first_basis.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "reporter/accounting/bills/adjustments.h"
#include "reporter/accounting/bills/basis.h"
#include "reporter/accounting/bills/statements.h"
#include "reporter/util/display_text.h"
#include "reporter/util/zone_lookup.h"

namespace gpu_report {
namespace {

// A statement's quantities have nine decimals.
constexpr double k_same_hours = 1e-6;

bool is_of_use(const BillLine& line) {
    return line.kind != "credit" && line.kind != "adjustment";
}

// Stored bills fix the English of items and notes, so it can be read back and compared.
Price price_on(const BillLine& line, double rate, const TimeZone& zone) {
    const std::string& item = line.item.english();
    Price price{line.kind == "gpu" ? item.substr(0, item.rfind(' ')) : "*",
                "",
                "",
                0,
                rate,
                {},
                line.kind == "gpu"   ? Resource::gpu
                : line.kind == "cpu" ? Resource::cpu
                                     : Resource::memory};
    for (const std::string_view term : split(line.note.english(), ", ")) {
        const std::string_view value = term.substr(term.find(' ') + 1);
        if (term.starts_with("partition ")) {
            price.partition = value;
        } else if (term.starts_with("QOS ")) {
            price.qos = value;
        } else if (const auto day = term.starts_with("from ") ? parse_timestamp(value, zone) : std::nullopt) {
            price.from = day->earlier;
        }
    }
    return price;
}

BillBasis terms_on(const Bill& bill, const TimeZone& zone, const UsageContext& context) {
    BillBasis basis{{bill.currency, {}, {}, {}, {}, bill.window}, context.open_runs.max_open_run, {}};
    std::set<std::tuple<Message, Message, double>> priced;
    std::set<std::string> clusters;
    for (const BillLine* line : bill.distinct_lines()) {
        if (is_of_use(*line) && line->rate && priced.emplace(line->item, line->note, *line->rate).second) {
            basis.prices.prices.push_back(price_on(*line, *line->rate, zone));
        }
        clusters.insert(line->cluster);
    }
    std::set<std::string> accounts;
    std::set<std::string> spared;
    for (const Statement& statement : bill.statements) {
        accounts.insert(statement.account);
        for (const std::string& cluster : clusters) {
            basis.accounts.push_back(account_record(cluster, statement.account, statement.parent, 0));
        }
        std::ranges::transform(statement.not_charged, std::inserter(spared, spared.end()), &BillShare::name);
    }
    basis.prices.not_charged = {spared.begin(), spared.end()};
    std::ranges::copy_if(context.site().account_history(), std::back_inserter(basis.accounts),
                         [&](const Record& record) { return !accounts.contains(record.job.account); });
    return basis;
}

// Of one account on one cluster.
struct Comparison {
    std::map<std::pair<Message, std::optional<double>>, double> more_hours;  // by item and rate
    Cents billed = 0;
    Cents adjusted = 0;  // by later bills
    Cents due = 0;
    std::vector<std::string> parents;

    bool has_less() const {
        return std::ranges::any_of(more_hours, [](const auto& item) { return item.second < -k_same_hours; });
    }
    bool has_more() const {
        return std::ranges::any_of(more_hours, [](const auto& item) { return item.second > k_same_hours; });
    }
};

using Comparisons = std::map<std::pair<std::string, std::string>, Comparison>;

Comparisons compare(const Bill& bill, const PeriodJobs& present, const TimeZone& zone) {
    Comparisons by_account;
    for (const BillLine* line : bill.distinct_lines()) {
        if (is_of_use(*line)) {
            Comparison& one = by_account[{line->account, line->cluster}];
            one.more_hours[{line->item, line->rate}] -= line->quantity;
            one.billed += line->amount.value_or(0);
        }
    }
    for (const BillLine& line : lines_in(bill.window, present.charges, zone)) {
        Comparison& one = by_account[{line.account, line.cluster}];
        one.more_hours[{line.item, line.rate}] += line.quantity;
        one.due += line.amount.value_or(0);
        one.parents = line.parents;
    }
    return by_account;
}

bool is_all_there(const Comparisons& by_account) {
    return std::ranges::none_of(by_account, [](const auto& entry) { return entry.second.has_less(); });
}

}  // namespace

std::optional<BillBasis> find_first_basis(History& history, const Bill& bill,
                                          const std::vector<ClosedPeriod>& closed, const TimeZone& site_zone,
                                          const UsageContext& context, std::vector<BillLine>& adjustments,
                                          Warnings& warnings) {
    const TimeZone zone = find_time_zone(bill.timezone).value_or(site_zone);
    // A statement names only the states that occurred. The config's count too, unless they were charged then.
    BillBasis basis = terms_on(bill, zone, context);
    const std::vector<std::string> named = basis.prices.not_charged;
    std::ranges::copy(context.prices.not_charged, std::back_inserter(basis.prices.not_charged));
    PeriodJobs present = jobs_in(history, bill.window, basis, context);
    Comparisons by_account = compare(bill, present, zone);
    if (!is_all_there(by_account) && !context.prices.not_charged.empty()) {
        basis.prices.not_charged = named;
        present = jobs_in(history, bill.window, basis, context);
        by_account = compare(bill, present, zone);
    }
    for (const ClosedPeriod& later : closed) {
        for (const BillLine* line : later.bill.distinct_lines()) {
            if (line->adjusts == bill.period && !line->cluster.empty()) {
                by_account[{line->account, line->cluster}].adjusted += line->amount.value_or(0);
            }
        }
    }
    std::set<std::pair<std::string, std::string>> with_lost_end;
    for (const Charge& charge : present.charges) {
        if (charge.doubts.of(Doubt::lost_end).any()) {
            with_lost_end.emplace(account_on_bill(charge.account), charge.cluster);
        }
    }
    std::vector<std::string> in_doubt;
    bool is_settled = true;
    for (const auto& [key, one] : by_account) {
        // What version 0.1 paid back was mostly for a change of the config, and is not charged again.
        const Cents billed = one.billed + std::max<Cents>(one.adjusted, 0);
        if (one.has_less() || (one.has_more() && with_lost_end.contains(key))) {
            is_settled = false;
            // The first closing by this version tells of all of them, and later ones only of those with more.
            if (one.due > 0 && (one.has_more() || !closed.back().read_basis)) {
                in_doubt.push_back(key.first);
            }
        } else if (one.has_more() && one.due > billed) {
            adjustments.push_back(adjustment_line(bill.period, {key.first, key.second, one.parents, {}, {}},
                                                  billed, one.due, {}));
        }
    }
    if (!in_doubt.empty()) {
        warnings.push_back("ledger_differs_from_closed_period"_msg(bill.period, listed(in_doubt)));
    }
    if (!is_settled) {
        return std::nullopt;
    }
    take_jobs(present, basis, context);
    return basis;
}

}  // namespace gpu_report
