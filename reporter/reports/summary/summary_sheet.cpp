#include <cmath>

#include "reporter/model/names.h"
#include "reporter/model/period.h"
#include "reporter/reports/summary/summary_view.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/budgets_view.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/jobs_view.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Cells = std::vector<std::string>;

// A document is for reading. JSON has them all.
constexpr size_t k_most_rows_in_a_part = 40;

std::string duration_or_unknown(std::optional<double> seconds) {
    return seconds ? format_duration(std::llround(*seconds)) : k_unknown;
}

std::optional<double> plotted_hours(const Usage& usage) {
    return usage.knows_gpu_time() ? std::optional(usage.gpu_hours()) : std::nullopt;
}

class SheetMaker {
public:
    SheetMaker(const Summary& summary, const TimeZone& zone)
        : m_summary(summary),
          m_total(summary.total.usage.value()),
          m_before(summary.total.before.value()),
          m_name(period_text(summary.window, zone)),
          m_name_before(period_text(summary.window_before, zone)),
          m_cost_title(summary.currency.empty() ? "label_cost"_msg : "label_cost_in"_msg(summary.currency)) {}

    Message title() const {
        return m_summary.accounts.empty() ? "summary_of_site"_msg(m_name)
                                          : "summary_of_group"_msg(listed(m_summary.accounts), m_name);
    }

    Sheet::Part overview() const {
        Sheet::Part part{{Message(), verbatim(m_name), verbatim(m_name_before)}};
        const auto add = [&](const Message& label, const auto& text_of) {
            const auto cell = [&](const Usage& usage) -> std::string {
                return usage.certainty.is_blank ? k_unknown : text_of(usage);
            };
            part.rows.push_back({label.text(), cell(m_total), cell(m_before)});
        };
        add("label_gpu_hours"_msg, gpu_hours_text);
        add("label_jobs"_msg, [](const Usage& usage) {
            return mark_for(usage.certainty.gaps != 0, false) + with_commas(usage.jobs);
        });
        if (m_summary.is_priced) {
            add(m_cost_title, cost_text);
        }
        add("label_utilisation"_msg,
            [](const Usage& usage) { return percent_text(usage.figures[k_utilisation]); });
        add("label_idle_gpu_hours"_msg, [](const Usage& usage) { return format_amount(usage.idle_hours()); });
        add("label_energy_kwh"_msg,
            [](const Usage& usage) { return format_amount(usage.figures[k_energy]); });
        add("label_time_measured"_msg,
            [](const Usage& usage) { return format_percent(usage.measured_share()); });
        if (const WaitFigures& waits = m_summary.total.waits; waits.median) {
            part.notes.push_back(
                "summary_waits"_msg(duration_or_unknown(waits.median), duration_or_unknown(waits.p90)));
        }
        if (m_total.jobs > 0) {
            part.notes.push_back("summary_lost"_msg(lost_text(m_summary.total)));
        }
        if (m_total.figures[k_energy] &&
            (m_total.co2_kg || m_total.energy_seconds < m_total.measured_seconds)) {
            part.notes.push_back(sentence(about(Message("label_energy"_msg).text(), energy_text(m_total))));
        }
        return part;
    }

    Sheet::Part over_time() const {
        Sheet::Part part{{"label_period"_msg, "label_gpu_hours"_msg, "label_jobs"_msg},
                         1,
                         {},
                         false,
                         "heading_over_time"_msg};
        part.plots = {{1, true}};
        if (m_summary.is_priced) {
            part.titles.push_back(m_cost_title);
            part.plots.push_back({3, true});
        }
        for (const UsageGroup& step : m_summary.over_time) {
            Cells& row = part.rows.emplace_back(
                Cells{step.values.back(), gpu_hours_text(step.usage), with_commas(step.usage.jobs)});
            part.plots.front().values.push_back(plotted_hours(step.usage));
            if (m_summary.is_priced) {
                row.push_back(cost_text(step.usage));
                part.plots.back().values.push_back(step.usage.cost);
            }
        }
        return part;
    }

    Sheet::Part parts() const {
        const bool is_of_site = m_summary.accounts.empty();
        Sheet::Part part = shares(m_summary.parts, is_of_site ? "label_department"_msg : "label_user"_msg,
                                  is_of_site ? "heading_by_department"_msg : "heading_by_member"_msg,
                                  "none_in_brackets"_msg);
        part.titles.emplace_back("label_lost"_msg);
        for (size_t i = 0; i < part.rows.size(); ++i) {
            part.rows[i].push_back(lost_text(m_summary.parts[i]));
        }
        return part;
    }

    Sheet::Part types() const {
        Sheet::Part part = shares(m_summary.types, "label_type"_msg, "heading_by_type"_msg,
                                  m_summary.counts_cpu_jobs ? "untyped_or_no_gpu"_msg : verbatim(k_untyped));
        if (m_summary.accounts.empty()) {
            part.titles.insert(part.titles.end(), {"label_of_capacity"_msg, "label_down"_msg});
            for (size_t i = 0; i < part.rows.size(); ++i) {
                part.rows[i].push_back(format_percent(m_summary.types[i].capacity_share));
                part.rows[i].push_back(format_percent(m_summary.types[i].down_share));
            }
        }
        return part;
    }

    Sheet::Part budgets() const {
        Sheet::Part part{{"label_budget"_msg, "label_period"_msg, "label_unit"_msg, "label_limit"_msg,
                          "label_used"_msg, "label_lasts_at"_msg},
                         3,
                         {},
                         false,
                         "heading_budgets"_msg};
        std::vector<BudgetUse> largest = m_summary.budgets;
        std::ranges::stable_sort(largest, std::greater{}, &BudgetUse::used);
        if (largest.size() > k_most_rows_in_a_part) {
            part.notes.push_back("smaller_budgets_left_out"_msg(largest.size() - k_most_rows_in_a_part));
            largest.resize(k_most_rows_in_a_part);
        }
        for (const BudgetUse& use : largest) {
            const auto amount = [](double value) { return format_money(std::llround(value * 100)); };
            part.rows.push_back(
                {use.name, use.period_name, describe_budget_unit(use.unit()).text(), amount(use.limit),
                 mark_for(use.is_lower_bound, use.is_estimate) + amount(use.used),
                 use.lasting_rate
                     ? mark_for_rest(use.is_lower_bound, use.is_estimate) + amount(*use.lasting_rate)
                     : "-"});
        }
        for (const GpuAllowance& row : m_summary.allocations) {
            part.rows.push_back(
                {joined({verbatim(row.account), row.qos.empty() ? Message() : "price_for_qos"_msg(row.qos),
                         verbatim(row.type)},
                        ", ")
                     .text(),
                 "slurms_limit_on"_msg(row.cluster).text(), describe_budget_unit(k_gpu_hours_unit).text(),
                 format_amount(row.limit_hours), format_amount(row.used_hours),
                 format_amount(row.lasting_rate)});
        }
        part.notes.emplace_back("how_budgets_last"_msg);
        if (!m_summary.allocations.empty()) {
            part.notes.emplace_back("how_allocations_last"_msg);
        }
        return part;
    }

    Sheet::Part own_nodes() const {
        Sheet::Part part{{"label_nodes"_msg, "label_own_use"_msg, "label_lent"_msg, "label_borrowed"_msg},
                         1,
                         {},
                         false,
                         "heading_own_nodes"_msg};
        const Certainty& certainty = m_total.certainty;
        const auto hours = [&](std::optional<double> seconds) {
            return seconds && !certainty.is_blank
                       ? mark_for(certainty.is_lower_bound(), certainty.is_estimate()) +
                             format_amount(*seconds / k_hour)
                       : k_unknown;
        };
        for (const auto& [own, lending] : m_summary.own_nodes) {
            part.rows.push_back({own.cluster + ": " + compress_hostlist(own.nodes), hours(lending.own_use),
                                 hours(lending.lent), hours(lending.borrowed)});
            part.notes.push_back("own_nodes_are_those_of"_msg(listed(own.partitions)));
        }
        return part;
    }

    Sheet::Part demand() const {
        Sheet::Part part{{"label_type"_msg, "label_gpus"_msg, "label_held"_msg, "label_queued"_msg,
                          "label_most_queued"_msg, "label_full"_msg},
                         1,
                         {},
                         false,
                         "heading_demand"_msg,
                         {"how_demand_is_told"_msg}};
        for (const TypeDemand& type : m_summary.demand) {
            const DemandFigures figures(type.total);
            const FigureMark at_least = mark_for(type.total.queued_is_lower_bound(), false);
            const bool has_several = m_summary.demand.front().cluster != m_summary.demand.back().cluster;
            part.rows.push_back(
                {(has_several ? type.cluster + ": " : "") + type_name(type.type),
                 format_amount(figures.gpus()),
                 mark_for(type.total.lacks_jobs(), false) + format_amount(figures.of(figures.sums.held)),
                 at_least + format_amount(figures.of(figures.sums.queued)),
                 at_least + format_count(figures.sums.most_queued), format_percent(figures.full())});
        }
        return part;
    }

    Sheet::Part memory() const {
        Sheet::Part part{
            {"label_peak_on_a_gpu"_msg, "label_runs"_msg, "label_gpu_hours"_msg, "label_would_fit"_msg},
            1,
            {},
            false,
            "heading_memory"_msg};
        const MemoryNeed need = m_summary.memory.value_or(MemoryNeed{});
        part.plots = {{2}};
        for (const MemoryNeed::Class& one : need.classes) {
            part.rows.push_back(
                {(one.most_gib ? "up_to_gib"_msg(*one.most_gib) : "over_gib"_msg(k_card_sizes.back())).text(),
                 with_commas(one.runs), format_amount(one.gpu_seconds / k_hour),
                 format_percent(one.share_that_fits)});
            part.plots.front().values.emplace_back(one.gpu_seconds);
        }
        part.notes.push_back("how_memory_is_told"_msg(format_percent(need.measured_share)));
        return part;
    }

private:
    std::string lost_text(const SummaryRow& row) const {
        const std::optional<double> hours = lost_hours_of(row, m_summary);
        return (hours ? mark_for(m_total.certainty.is_lower_bound(), m_total.certainty.is_estimate())
                      : FigureMark()) +
               format_amount(hours);
    }

    Sheet::Part shares(const std::vector<SummaryRow>& rows, MessageId label, MessageId heading,
                       const Message& no_name) const {
        Sheet::Part part{
            {label, "label_gpu_hours"_msg, "label_hours_in"_msg(m_name_before)}, 1, {}, false, heading};
        if (m_summary.is_priced) {
            part.titles.insert(part.titles.end(), {m_cost_title, "label_cost_before"_msg(m_name_before)});
        }
        part.titles.insert(part.titles.end(), {"label_utilisation"_msg, "label_median_wait"_msg});
        part.plots = {{1}};
        for (const SummaryRow& row : std::span(rows).first(std::min(rows.size(), k_most_rows_in_a_part))) {
            const Usage usage = row.usage.value_or(unused_in(m_summary.coverage));
            const Usage before = row.before.value_or(unused_in(m_summary.coverage_before));
            Cells& cells = part.rows.emplace_back(Cells{row.name.empty() ? no_name.text() : row.name,
                                                        gpu_hours_text(usage), gpu_hours_text(before)});
            for (const Usage* one :
                 m_summary.is_priced ? std::vector{&usage, &before} : std::vector<const Usage*>{}) {
                cells.push_back(one->certainty.is_blank ? k_unknown : cost_text(*one));
            }
            cells.insert(cells.end(),
                         {percent_text(usage.figures[k_utilisation]), duration_or_unknown(row.waits.median)});
            part.plots.front().values.push_back(plotted_hours(usage));
        }
        if (rows.size() > part.rows.size()) {
            part.notes.push_back("smaller_ones_left_out"_msg(rows.size() - part.rows.size()));
        }
        return part;
    }

    const Summary& m_summary;
    const Usage& m_total;
    const Usage& m_before;
    std::string m_name;
    std::string m_name_before;
    Message m_cost_title;
};

}  // namespace

Sheet summary_sheet(const Summary& summary, const TimeZone& zone, Time now, const Warnings& warnings) {
    const SheetMaker maker(summary, zone);
    Sheet sheet{maker.title(),
                {sentence(describe(summary.window, zone))},
                {maker.overview(), maker.over_time(), maker.parts(), maker.types(), maker.budgets(),
                 maker.own_nodes(), maker.demand(), maker.memory()},
                {}};
    std::erase_if(sheet.parts, [](const Sheet::Part& part) { return part.rows.empty(); });
    if (summary.window.to > now) {
        sheet.facts.push_back("period_counts_until"_msg(format_local(now, zone).substr(0, 16)));
    }
    if (summary.memory && summary.memory->classes.empty()) {
        sheet.notes.emplace_back("memory_not_measured"_msg);
    }
    if (summary.counts_cpu_jobs) {
        sheet.notes.emplace_back("summary_counts_cpu_jobs"_msg);
    }
    std::ranges::transform(warnings, std::back_inserter(sheet.notes),
                           [](const Message& warning) { return "summary_caution"_msg(warning); });
    sheet.notes.emplace_back("summary_marks"_msg);
    return sheet;
}

}  // namespace gpu_report
