#include <fmt/core.h>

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

std::string shown_value(UsageKey key, const std::string& value, const UsageGroup& group) {
    if (!value.empty()) {
        return value;
    }
    if (key == UsageKey::type) {
        return group.usage.gpu_seconds > 0 || group.usage.jobs == 0 ? std::string(k_untyped) : "(none)";
    }
    if (key == UsageKey::gpu && !group.node.empty()) {
        return group.node + ":?";
    }
    return key == UsageKey::account || key == UsageKey::qos ? "(none)" : k_unknown;
}

class GroupTable {
public:
    GroupTable(const UsageReport& report, std::vector<UsageKey> keys, bool with_capacity)
        : m_report(report),
          m_keys(std::move(keys)),
          m_with_capacity(with_capacity),
          m_measured(report.total),
          m_table(columns()) {}

    std::string draw(const std::vector<UsageGroup>& groups, const Style& style) {
        for (const UsageGroup& group : groups) {
            Table::Row row;
            for (size_t i = 0; i < m_keys.size(); ++i) {
                row.emplace_back(shown_value(m_keys[i], group.values[i], group));
            }
            add_usage(row, group.usage);
            if (m_with_capacity) {
                row.emplace_back(format_percent(group.capacity_share));
            }
            m_table.add(std::move(row));
        }
        Table::Row total(m_keys.size(), "");
        total[0] = "total";
        add_usage(total, m_report.total);
        for (Table::Cell& cell : total) {
            cell.colour = ink::k_bold;
        }
        m_table.add(std::move(total));
        return m_table.draw(style);
    }

private:
    std::vector<Column> columns() const {
        std::vector<Column> columns;
        for (const UsageKey key : m_keys) {
            columns.push_back({to_upper(name_of(key))});
        }
        const auto add = [&](bool wanted, std::string title, int spare = 0) {
            if (wanted) {
                columns.push_back({std::move(title), Column::right, spare});
            }
        };
        add(true, "GPU-HOURS");
        add(true, "CPU-HOURS", 3);
        add(true, "JOBS", 1);
        add(m_report.request.with_peaks, "PEAK GPUS");
        add(m_report.request.with_peaks, "PEAK CPUS", 4);
        add(m_report.is_priced, std::string(trim("COST " + m_report.currency)));
        m_measured.add_titles(columns);
        add(m_with_capacity, "OF CAPACITY");
        return columns;
    }

    void add_usage(Table::Row& row, const Usage& usage) const {
        row.emplace_back(gpu_hours_text(usage));
        row.emplace_back(cpu_hours_text(usage));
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
    Table table({{unit == CalendarUnit::day    ? "DAY"
                  : unit == CalendarUnit::week ? "WEEK"
                                               : "MONTH"},
                 {"GPU-HOURS", Column::right},
                 {""}});
    for (const auto& [name, hours] : bars) {
        table.add({name,
                   {format_amount(hours), hours > 0 ? "" : ink::k_dim},
                   {style.bar(most > 0 ? hours / most : 0, k_chart_width), ink::k_cyan}});
    }
    return table.draw(style);
}

std::string nothing_found(const UsageReport& report) {
    const UsageRequest& request = report.request;
    const TimeZone& zone = report.zone;
    const UsageFilter& filter = request.filter;
    const bool is_narrowed = !filter.groups.empty() || !filter.accounts.empty() ||
                             !filter.partitions.empty() || !filter.qos.empty() || !filter.states.empty() ||
                             !filter.types.empty() || !filter.nodes.empty() || !filter.job_names.empty();
    const std::string jobs = std::string(is_narrowed ? "matching " : "") +
                             (filter.cpu_jobs_too ? "jobs" : "GPU jobs") +
                             (report.limited_to.empty() ? "" : " that you may see");
    if (report.total.certainty.is_lower_bound()) {
        return fmt::format("No {} are recorded from {}, but a part of the history is missing.\n", jobs,
                           describe(request.window, zone));
    }
    return filter.users.empty() ? fmt::format("No {} ran from {}.\n", jobs, describe(request.window, zone))
                                : fmt::format("{} ran no {} from {}.\n", printable(listed(filter.users)),
                                              jobs, describe(request.window, zone));
}

}  // namespace

std::string usage_text(const UsageReport& report, const Style& style) {
    const UsageRequest& request = report.request;
    const std::string budgets = report.budgets.empty() ? "" : "\n" + budget_table(report.budgets, style);
    if (report.total.jobs == 0) {
        return style.line(trim(nothing_found(report))) + budgets;
    }
    const std::string who =
        (request.filter.users.empty() ? "" : printable(listed(request.filter.users, 3)) + ": ") +
        (report.limited_to.empty() ? "" : "Only the jobs of " + printable(report.limited_to) + ": ");
    std::string text = style.line(who + summary_text(report.total), ink::k_bold) +
                       (report.total.is_measured() ? style.line(utilisation_text(report.total)) : "") +
                       (report.total.figures[k_energy] ? style.line(energy_text(report.total)) : "") +
                       style.line(describe(request.window, report.zone)) + "\n";
    if (request.of_waste && !report.total.is_measured()) {
        return text +
               "None of this time was measured, so its waste is unknown. `gpu-report sample` measures\n"
               "utilisation on the nodes where it runs.\n";
    }
    if (request.with_jobs) {
        text += runs_table(report.runs, report.is_priced, report.zone, style);
    } else if (request.with_breakdown) {
        text += GroupTable(report, {UsageKey::type}, false).draw(report.by_type, style) + "\n" +
                chart(report.by_day, report.zone, style);
    } else {
        text += GroupTable(report, request.keys, has_capacity(request.keys)).draw(report.rows, style);
    }
    if (report.rows_left_out > 0 && !request.with_jobs) {
        text += fmt::format("The total includes {} not shown.\n",
                            counted(static_cast<int64_t>(report.rows_left_out), "row"));
    }
    if (report.runs_left_out > 0) {
        text += fmt::format("The total includes {} not shown.\n",
                            counted(static_cast<int64_t>(report.runs_left_out), "run"));
    }
    if (request.of_waste && !request.with_jobs && !report.runs.empty()) {
        text += "\n" + style.paint("The jobs with the most idle time", ink::k_bold) + "\n" +
                runs_table(report.runs, report.is_priced, report.zone, style);
    }
    if (report.idle_jobs_left_out > 0) {
        text += fmt::format("--top lists more: {} with less idle time.\n",
                            counted(static_cast<int64_t>(report.idle_jobs_left_out), "job"));
    }
    if (report.total.provisional) {
        text += style.paint("Provisional: jobs that have not ended count up to now.", ink::k_dim) + "\n";
    }
    return text + budgets;
}

}  // namespace gpu_report
