#include "reporter/reports/summary/summary.h"

#include <algorithm>

#include "reporter/accounting/bills/budgets.h"
#include "reporter/accounting/usage/departments.h"
#include "reporter/model/names.h"
#include "reporter/model/period.h"

namespace gpu_report {
namespace {

// The month before a month, and so on. Any other window gets as much time before it.
Window period_before(Window window, const TimeZone& zone) {
    const auto unit = unit_that_is(window, zone);
    return unit && window.from > 0 ? unit_around(*unit, window.from - 1, zone)
                                   : Window{std::max<Time>(window.from - window.length(), 0), window.from};
}

class Summariser {
public:
    Summariser(const UsageFilter& filter, const UsageContext& context, Summary& summary, Warnings& warnings)
        : m_filter(filter), m_context(context), m_summary(summary), m_warnings(warnings) {}

    UsageReport usage(History& history, UsageKey key, Window window, Warnings& warnings) const {
        UsageRequest request;
        request.window = window;
        request.filter = m_filter;
        request.filter.cpu_jobs_too = m_summary.counts_cpu_jobs;
        request.keys = std::vector{key};
        request.with_budgets = false;
        return find_usage(history, request, m_context, warnings);
    }

    // Also sets the total, which is the same by any key.
    std::vector<SummaryRow> rows_by(History& history, UsageKey key, bool with_failures) {
        std::vector<SummaryRow> rows;
        std::map<std::string, size_t> places;
        const auto row_of = [&](const std::vector<std::string>& values) -> SummaryRow& {
            const auto [place, is_new] = places.try_emplace(values.back(), rows.size());
            return is_new ? rows.emplace_back(SummaryRow{values.back()}) : rows[place->second];
        };
        for (const UsageGroup& group : usage(history, key, m_summary.window, m_warnings).rows) {
            SummaryRow& row = row_of(group.values);
            row.usage = group.usage;
            row.capacity_share = group.capacity_share;
            row.down_share = group.down_share;
        }
        // What is uncertain of that time shows in its own figures.
        Warnings of_other_time;
        const UsageReport before = usage(history, key, m_summary.window_before, of_other_time);
        m_summary.total.before = before.total;
        m_summary.coverage_before = before.coverage;
        std::ranges::for_each(before.rows,
                              [&](const UsageGroup& group) { row_of(group.values).before = group.usage; });

        const WaitsReport waits = find_waits(history, {m_summary.window, m_filter, {key}, {}}, m_context);
        m_summary.total.waits = waits.total;
        std::ranges::for_each(waits.rows,
                              [&](const WaitGroup& group) { row_of(group.values).waits = group.figures; });
        if (with_failures) {
            const FailuresReport failures =
                find_failures(history, {m_summary.window, m_filter, {key}, {}, false}, m_context, m_warnings);
            m_summary.total.failures = failures.total;
            std::ranges::for_each(failures.rows,
                                  [&](const UsageByCause& row) { row_of(row.group.values).failures = row; });
        }
        return rows;
    }

private:
    const UsageFilter& m_filter;
    const UsageContext& m_context;
    Summary& m_summary;
    Warnings& m_warnings;
};

// Those of a group and the accounts below it, or of the site's departments.
std::vector<BudgetUse> budgets_in(History& history, const Summary& summary, const UsageContext& context,
                                  Warnings& warnings) {
    const auto is_wanted = [&](const Budget& budget) {
        if (budget.holder != Budget::Holder::account) {
            return false;
        }
        const std::vector<std::string> lineage = context.site().lineage("", budget.name);
        return summary.accounts.empty() ? lineage.size() == 1 : any_among(lineage, summary.accounts);
    };
    return find_budget_use(history, is_wanted, budget_time_for(summary.window, context), false, context,
                           warnings);
}

}  // namespace

Summary find_summary(History& history, const UsageFilter& filter, Window window,
                     const std::vector<OwnNodes>& own_nodes, const UsageContext& context,
                     Warnings& warnings) {
    const std::vector<Price>& prices = context.prices.prices;
    Summary summary{
        filter.accounts,
        window,
        period_before(window, context.zone),
        context.prices.currency,
        !prices.empty(),
        std::ranges::any_of(prices, [](const Price& price) { return price.resource != Resource::gpu; })};
    summary.step = window.length() <= 35 * k_day    ? UsageKey::day
                   : window.length() <= 100 * k_day ? UsageKey::week
                                                    : UsageKey::month;
    Warnings found;
    Summariser summariser(filter, context, summary, found);
    const UsageReport whole = summariser.usage(history, summary.step, window, found);
    summary.over_time = whole.rows;
    summary.total.usage = whole.total;
    summary.coverage = whole.coverage;
    summary.types = summariser.rows_by(history, UsageKey::type, false);
    if (filter.accounts.empty()) {
        HistoryByDepartment by_department(history, context.open_runs);
        summary.parts = summariser.rows_by(by_department, UsageKey::user, true);
        summary.demand = find_demand(history, {window, filter, UsageKey::year}, context, found).types;
        summary.memory = summary.total.usage->is_measured()
                             ? find_memory_need(history, filter, window, context)
                             : MemoryNeed{};
    } else {
        summary.parts = summariser.rows_by(history, UsageKey::user, true);
    }
    summary.budgets = budgets_in(history, summary, context, found);
    for (const OwnNodes& own : context.scope.nodes_of ? std::vector<OwnNodes>{} : own_nodes) {
        summary.own_nodes.emplace_back(
            own, find_lending(history, own.cluster, filter.accounts, own.nodes, window, context));
    }
    for (const Message& warning : found) {
        if (std::ranges::count(warnings, warning) == 0) {
            warnings.push_back(warning);
        }
    }
    return summary;
}

}  // namespace gpu_report
