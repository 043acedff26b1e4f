#include "reporter/views/figures_view.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

// Programs may count on the places of the columns that have been released.
constexpr size_t k_figures_with_fixed_places = 3;

FigureList figures_by_kind(Figure::Kind kind, bool wanted) {
    FigureList figures;
    for (size_t figure = 0; figure < k_figures.size(); ++figure) {
        if ((k_figures[figure].kind == kind) == wanted &&
            k_figures[figure].format != Figure::Format::not_shown) {
            figures.push_back(figure);
        }
    }
    return figures;
}

std::string figure_text(const Figure& figure, std::optional<double> value) {
    if (!value) {
        return k_unknown;
    }
    return figure.format == Figure::Format::percent  ? percent_text(value)
           : figure.format == Figure::Format::memory ? format_memory(std::llround(*value))
                                                     : format_amount(value);
}

// One that has no message keeps the title that k_figures gives it.
Message figure_title(size_t figure) {
    return figure == k_utilisation    ? "title_util"_msg
           : figure == k_idle_time    ? "title_idle_hours"_msg
           : figure == k_peak_memory  ? "title_peak_memory"_msg
           : figure == k_energy       ? "title_kwh"_msg
           : figure == k_total_memory ? "title_of_memory"_msg
                                      : verbatim(k_figures.at(figure).title);
}

const char* mark_of(const Usage& usage) {
    return mark_for(false, usage.figures_are_estimates);
}

}  // namespace

MessageId title_of(UsageKey key) {
    constexpr std::array k_titles{
        "title_cluster"_msg, "title_user"_msg,  "title_account"_msg, "title_partition"_msg, "title_qos"_msg,
        "title_state"_msg,   "title_type"_msg,  "title_node"_msg,    "title_gpu"_msg,       "title_day"_msg,
        "title_week"_msg,    "title_month"_msg, "title_quarter"_msg, "title_year"_msg};
    static_assert(k_titles.size() == static_cast<size_t>(UsageKey::year) + 1);
    return k_titles.at(static_cast<size_t>(key));
}

FigureList figures_except(Figure::Kind kind) {
    return figures_by_kind(kind, false);
}

FigureList peak_figures() {
    return figures_by_kind(Figure::Kind::peak, true);
}

Fields& add_figures(Fields& fields, const FigureList& figures, const FigureValues& values) {
    for (const size_t figure : figures) {
        if (figure < k_figures_with_fixed_places) {
            fields.add(k_figures[figure].name, values[figure]);
        } else {
            fields.add_last(k_figures.at(figure).name, values.at(figure));
        }
    }
    return fields;
}

void add_figure_titles(std::vector<Table::Column>& columns, const FigureList& figures) {
    for (const size_t figure : figures) {
        columns.push_back({figure_title(figure), Table::Column::right,
                           figure == k_utilisation || figure == k_idle_time ? 1 : 5});
    }
}

void add_figure_cells(Table::Row& row, const FigureList& figures, const FigureValues& values) {
    for (const size_t figure : figures) {
        row.emplace_back(figure_text(k_figures[figure], values[figure]));
    }
}

Fields& add_measured(Fields& fields, const Usage& usage) {
    return add_figures(fields, figures_except(Figure::Kind::peak), usage.figures)
        .add("measured_gpu_hours", usage.measured_seconds / k_hour)
        .add("measured_share", usage.measured_share())
        .add_last("energy_measured_share", std::optional(usage.share_of_time(usage.energy_seconds)))
        .add_last("co2_kg", usage.co2_kg)
        .add_last("measured_estimate", Fields::Value(usage.figures_are_estimates));
}

MeasuredColumns::MeasuredColumns(const Usage& total) {
    include(total);
}

void MeasuredColumns::include(const Usage& usage) {
    for (const size_t figure : figures_except(Figure::Kind::peak)) {
        if (usage.figures[figure] && std::ranges::count(m_figures, figure) == 0) {
            m_figures.insert(std::ranges::upper_bound(m_figures, figure), figure);
        }
    }
}

void MeasuredColumns::add_titles(std::vector<Table::Column>& columns) const {
    add_figure_titles(columns, m_figures);
    if (!m_figures.empty()) {
        columns.push_back({"title_measured"_msg, Table::Column::right, 2});
    }
}

void MeasuredColumns::add_cells(Table::Row& row, const Usage& usage) const {
    for (const size_t figure : m_figures) {
        const std::optional<double>& value = usage.figures[figure];
        row.emplace_back((value ? mark_of(usage) : "") + figure_text(k_figures[figure], value));
    }
    if (!m_figures.empty()) {
        row.emplace_back(format_percent(usage.measured_share()));
    }
}

Message energy_text(const Usage& usage) {
    const std::string kwh = mark_of(usage) + format_amount(usage.figures[k_energy]);
    const std::string share = format_percent(usage.share_of_time(usage.energy_seconds));
    return usage.co2_kg ? "energy_and_co2_measured"_msg(kwh, format_amount(usage.co2_kg), share)
                        : "energy_measured"_msg(kwh, share);
}

Message utilisation_text(const Usage& usage) {
    return "utilisation_measured"_msg(mark_of(usage) + percent_text(usage.figures[k_utilisation]),
                                      mark_of(usage) + format_amount(usage.idle_hours()),
                                      format_percent(usage.measured_share()));
}

}  // namespace gpu_report
