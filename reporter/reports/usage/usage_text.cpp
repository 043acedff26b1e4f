#include <algorithm>

#include "reporter/accounting/usage/capacity.h"
#include "reporter/model/names.h"
#include "reporter/render/table.h"
#include "reporter/reports/usage/usage_view.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/budgets_view.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

constexpr size_t k_chart_width = 40;
constexpr size_t k_most_chart_rows = 35;

Table::Cell shown_value(UsageKey key, const std::string& value, const UsageGroup& group) {
    if (!value.empty()) {
        return value;
    }
    if (key == UsageKey::type) {
        return group.usage.gpu_seconds > 0 || group.usage.jobs == 0 ? verbatim(k_untyped)
                                                                    : "none_in_brackets"_msg;
    }
    if (key == UsageKey::gpu && !group.node.empty()) {
        return group.node + ":?";
    }
    return key == UsageKey::account || key == UsageKey::qos ? "none_in_brackets"_msg : verbatim(k_unknown);
}

class GroupTable {
public:
    GroupTable(const UsageReport& report, std::vector<UsageKey> keys, bool with_capacity)
        : m_report(report),
          m_keys(std::move(keys)),
          m_with_capacity(with_capacity),
          m_with_down_time(
              with_capacity &&
              std::ranges::any_of(report.rows, [](const UsageGroup& row) { return row.down_share > 0; })),
          // Unless the site has weights, Slurm bills the CPUs.
          m_with_billing(report.total.billing_seconds &&
                         report.total.billing_seconds != report.total.cpu_seconds),
          m_measured(report.total),
          m_table(columns()) {}

    std::string draw(const std::vector<UsageGroup>& groups, const Style& style) {
        m_table.add_many(groups.size(), [&](size_t number, Table::Row& row) {
            const UsageGroup& group = groups[number];
            for (size_t i = 0; i < m_keys.size(); ++i) {
                row.emplace_back(shown_value(m_keys[i], group.values[i], group));
            }
            add_usage(row, group.usage);
            if (m_with_capacity) {
                row.emplace_back(format_percent(group.capacity_share));
            }
            if (m_with_down_time) {
                row.emplace_back(format_percent(group.down_share));
            }
        });
        Table::Row total(m_keys.size(), "");
        total[0] = "row_of_total"_msg;
        add_usage(total, m_report.total);
        for (Table::Cell& cell : total) {
            cell.colour = ink::k_bold;
        }
        m_table.add(total);
        return m_table.draw(style);
    }

private:
    std::vector<Column> columns() const {
        std::vector<Column> columns;
        for (const UsageKey key : m_keys) {
            columns.push_back({title_of(key)});
        }
        const auto add = [&](bool wanted, Message title, int spare = 0) {
            if (wanted) {
                columns.push_back({std::move(title), Column::right, spare});
            }
        };
        add(true, "title_gpu_hours"_msg);
        add(true, "title_cpu_hours"_msg, 3);
        add(m_with_billing, "title_billing_hours"_msg, 2);
        add(true, "title_jobs"_msg, 1);
        add(m_report.request.with_peaks, "title_peak_gpus"_msg);
        add(m_report.request.with_peaks, "title_peak_cpus"_msg, 4);
        add(m_report.is_priced,
            m_report.currency.empty() ? "title_cost"_msg : "title_cost_in"_msg(m_report.currency));
        m_measured.add_titles(columns);
        add(m_with_capacity, "title_of_capacity"_msg);
        add(m_with_down_time, "title_down"_msg, 2);
        return columns;
    }

    void add_usage(Table::Row& row, const Usage& usage) const {
        row.emplace_back(gpu_hours_text(usage));
        row.emplace_back(cpu_hours_text(usage));
        if (m_with_billing) {
            const Certainty& certainty = usage.certainty;
            row.emplace_back(mark_for(certainty.is_lower_bound(), certainty.is_estimate()) +
                             format_amount(usage.billing_hours()));
        }
        row.emplace_back(with_commas(usage.jobs));
        if (m_report.request.with_peaks) {
            row.emplace_back(format_count(usage.peak_gpus));
            row.emplace_back(usage.cpu_seconds ? format_count(usage.peak_cpus) : k_unknown);
        }
        if (m_report.is_priced) {
            row.emplace_back(cost_text(usage));
        }
        m_measured.add_cells(row, usage);
    }

    const UsageReport& m_report;
    std::vector<UsageKey> m_keys;
    bool m_with_capacity;
    bool m_with_down_time;
    bool m_with_billing;
    MeasuredColumns m_measured;
    Table m_table;
};

// By day, or by week or month where days would not fit a screen.
std::string chart(const std::vector<UsageGroup>& days, const TimeZone& zone, const Style& style) {
    const CalendarUnit unit = days.size() <= k_most_chart_rows       ? CalendarUnit::day
                              : days.size() <= 5 * k_most_chart_rows ? CalendarUnit::week
                                                                     : CalendarUnit::month;
    std::vector<std::pair<std::string, double>> bars;
    for (const UsageGroup& day : days) {
        if (std::string name = name_of(unit, day.window.from, zone);
            bars.empty() || bars.back().first != name) {
            bars.emplace_back(std::move(name), 0);
        }
        bars.back().second += day.usage.gpu_hours();
    }
    const double most = std::ranges::max(bars, {}, &std::pair<std::string, double>::second).second;
    Table table({{unit == CalendarUnit::day    ? "title_day"_msg
                  : unit == CalendarUnit::week ? "title_week"_msg
                                               : "title_month"_msg},
                 {"title_gpu_hours"_msg, Column::right},
                 {}});
    for (const auto& [name, hours] : bars) {
        table.add({name,
                   {format_amount(hours), hours > 0 ? "" : ink::k_dim},
                   {style.bar(most > 0 ? hours / most : 0, k_chart_width), ink::k_cyan}});
    }
    return table.draw(style);
}

Message nothing_found(const UsageReport& report) {
    const UsageRequest& request = report.request;
    const UsageFilter& filter = request.filter;
    const bool is_narrowed = !filter.groups.empty() || !filter.accounts.empty() ||
                             !filter.partitions.empty() || !filter.qos.empty() || !filter.states.empty() ||
                             !filter.types.empty() || !filter.nodes.empty() || !filter.job_names.empty();
    const MessageId kind = is_narrowed ? (filter.cpu_jobs_too ? "matching_jobs"_msg : "matching_gpu_jobs"_msg)
                                       : (filter.cpu_jobs_too ? "any_jobs"_msg : "gpu_jobs"_msg);
    const Message jobs = report.limited_to.empty() ? kind : "jobs_that_you_may_see"_msg(kind);
    const Message window = describe(request.window, report.zone);
    if (report.total.certainty.is_lower_bound()) {
        return "no_jobs_but_history_missing"_msg(jobs, window);
    }
    return filter.users.empty() ? "no_jobs_ran"_msg(jobs, window)
                                : "users_ran_no_jobs"_msg(listed(filter.users), jobs, window);
}

}  // namespace

std::string usage_text(const UsageReport& report, std::string streamed_jobs, const Style& style) {
    const UsageRequest& request = report.request;
    const std::string budgets = report.budgets.empty() ? "" : "\n" + budget_table(report.budgets, style);
    if (report.total.jobs == 0) {
        return style.line(nothing_found(report)) + budgets;
    }
    const Message who =
        joined({request.filter.users.empty() ? Message() : listed(request.filter.users, 3),
                report.limited_to.empty() ? Message() : "only_jobs_of"_msg(report.limited_to)},
               ": ");
    std::string text = style.line(joined({who, summary_text(report.total)}, ": "), ink::k_bold) +
                       (report.total.is_measured() ? style.line(utilisation_text(report.total)) : "") +
                       (activity_text(report.total).empty() ? "" : style.line(activity_text(report.total))) +
                       (report.total.figures[k_energy] ? style.line(energy_text(report.total)) : "") +
                       style.line(describe(request.window, report.zone)) + "\n";
    if (request.of_waste && !report.total.is_measured()) {
        return text + Message("waste_not_measured"_msg).text() + "\n";
    }
    // A long table is not copied, as long as it has room for what goes around it.
    if (request.with_jobs) {
        text = text + (request.streams_jobs ? std::move(streamed_jobs)
                                            : runs_table(report.runs, report.is_priced, report.zone, style));
    } else if (request.with_breakdown) {
        text += GroupTable(report, {UsageKey::type}, false).draw(report.by_type, style) + "\n" +
                chart(report.by_day, report.zone, style);
    } else {
        text = text + GroupTable(report, request.keys, has_capacity(request.keys)).draw(report.rows, style);
    }
    if (report.rows_left_out > 0 && !request.with_jobs) {
        text += "rows_not_shown"_msg(report.rows_left_out).text() + "\n";
    }
    if (report.choice.left_out > 0) {
        text += "runs_not_shown"_msg(report.choice.left_out).text() + "\n";
    }
    if (request.of_waste && !request.with_jobs && !report.runs.empty()) {
        text += "\n" + style.paint(Message("jobs_with_most_idle_time"_msg).text(), ink::k_bold) + "\n" +
                runs_table(report.runs, report.is_priced, report.zone, style);
    }
    if (report.idle_jobs_left_out > 0) {
        text += "top_lists_more"_msg(report.idle_jobs_left_out).text() + "\n";
    }
    if (report.total.provisional) {
        text += style.paint(Message("total_is_provisional"_msg).text(), ink::k_dim) + "\n";
    }
    return std::move(text) + budgets;
}

}  // namespace gpu_report
