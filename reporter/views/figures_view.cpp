#include "reporter/views/figures_view.h"

#include <fmt/core.h>

#include <algorithm>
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

const char* mark_of(const Usage& usage) {
    return mark_for(false, usage.figures_are_estimates);
}

}  // namespace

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
        columns.push_back({k_figures[figure].title, Table::Column::right,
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
        columns.push_back({"MEASURED", Table::Column::right, 2});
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

std::string energy_text(const Usage& usage) {
    return fmt::format("{}{} kWh{}, in the {} of it that was measured", mark_of(usage),
                       format_amount(usage.figures[k_energy]),
                       usage.co2_kg ? fmt::format(" and {} kg of CO2", format_amount(usage.co2_kg)) : "",
                       format_percent(usage.share_of_time(usage.energy_seconds)));
}

std::string utilisation_text(const Usage& usage) {
    return fmt::format(
        "{0}{1} mean utilisation and {0}{2} idle GPU-hours, in the {3} of it that was measured",
        mark_of(usage), percent_text(usage.figures[k_utilisation]), format_amount(usage.idle_hours()),
        format_percent(usage.measured_share()));
}

}  // namespace gpu_report
