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
    return figure.format == Figure::Format::percent ? percent_text(value)
           : figure.format == Figure::Format::share
               ? (*value < 0.1 ? format_percent(value) : percent_text(100 * *value))
           : figure.format == Figure::Format::memory ? format_memory(std::llround(*value))
                                                     : format_amount(value);
}

// Empty for one that only JSON and CSV have.
MessageId figure_title(size_t figure) {
    constexpr auto k_titles =
        std::to_array<std::pair<size_t, MessageId>>({{k_utilisation, "title_util"_msg},
                                                     {k_idle_time, "title_idle_hours"_msg},
                                                     {k_peak_memory, "title_peak_memory"_msg},
                                                     {k_energy, "title_kwh"_msg},
                                                     {k_total_memory, "title_of_memory"_msg},
                                                     {k_sm_activity, "title_sm"_msg},
                                                     {k_tensor_activity, "title_tensor"_msg},
                                                     {k_memory_activity, "title_bandwidth"_msg},
                                                     {k_power_share, "title_power"_msg},
                                                     {k_throttled, "title_throttled"_msg}});
    const auto* const found = std::ranges::find(k_titles, figure, &std::pair<size_t, MessageId>::first);
    return found == k_titles.end() ? MessageId() : found->second;
}

FigureMark mark_of(const Usage& usage) {
    return mark_for(false, usage.figures_are_estimates);
}

}  // namespace

Fields key_fields(const UsageGroup& group, const std::vector<UsageKey>& keys) {
    Fields fields;
    for (size_t i = 0; i < keys.size(); ++i) {
        fields.add_text(name_of(keys[i]).data(), group.values[i]);
        if (keys[i] == UsageKey::gpu && std::ranges::count(keys, UsageKey::node) == 0) {
            fields.add_text("node", group.node);
        }
        if (keys[i] == UsageKey::gpu) {
            fields.add("index", std::optional<int64_t>(group.index));
        }
    }
    return fields;
}

MessageId title_of(UsageKey key) {
    constexpr std::array k_titles{
        "title_cluster"_msg, "title_user"_msg,  "title_account"_msg, "title_partition"_msg, "title_qos"_msg,
        "title_state"_msg,   "title_type"_msg,  "title_node"_msg,    "title_gpu"_msg,       "title_day"_msg,
        "title_week"_msg,    "title_month"_msg, "title_quarter"_msg, "title_year"_msg};
    static_assert(k_titles.size() == static_cast<size_t>(UsageKey::year) + 1);
    return k_titles.at(static_cast<size_t>(key));
}

const FigureList& figures_except(Figure::Kind kind) {
    static const std::array lists{figures_by_kind(Figure::Kind::total, false),
                                  figures_by_kind(Figure::Kind::mean, false),
                                  figures_by_kind(Figure::Kind::peak, false)};
    return lists.at(static_cast<size_t>(kind));
}

const FigureList& peak_figures() {
    static const FigureList list = figures_by_kind(Figure::Kind::peak, true);
    return list;
}

Fields& add_figures(Fields& fields, const FigureList& figures, const FigureValues& values) {
    for (const size_t figure : figures) {
        if (figure < k_figures_with_fixed_places) {
            fields.add(k_figures[figure].name, values[figure]);
        } else if (figure < k_sm_activity) {
            fields.add_last(k_figures.at(figure).name, values.at(figure));
        } else {
            fields.add_newest(k_figures.at(figure).name, values.at(figure));
        }
    }
    return fields;
}

void add_columns_for(FigureList& columns, const FigureList& figures, const FigureValues& values) {
    for (const size_t figure : figures) {
        const bool says_something = figure == k_throttled ? values[figure] > 0 : values[figure].has_value();
        if (says_something && figure_title(figure) != MessageId() &&
            std::ranges::count(columns, figure) == 0) {
            columns.insert(std::ranges::upper_bound(columns, figure), figure);
        }
    }
}

void add_figure_titles(std::vector<Table::Column>& columns, const FigureList& figures) {
    for (const size_t figure : figures) {
        columns.push_back({figure_title(figure), Table::Column::right,
                           figure == k_utilisation || figure == k_idle_time   ? 1
                           : figure == k_sm_activity || figure == k_throttled ? 4
                                                                              : 5});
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
        .add_last("measured_estimate", usage.figures_are_estimates);
}

MeasuredColumns::MeasuredColumns(const Usage& total) {
    include(total);
}

void MeasuredColumns::include(const Usage& usage) {
    add_columns_for(m_figures, figures_except(Figure::Kind::peak), usage.figures);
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
        row.emplace_back((value ? mark_of(usage) : FigureMark()) + figure_text(k_figures[figure], value));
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

Message activity_text(const Usage& usage) {
    std::vector<Message> parts;
    const auto add = [&](size_t figure, MessageId name) {
        if (const std::optional<double>& value = usage.figures.at(figure)) {
            parts.push_back(
                joined({name, verbatim(mark_of(usage) + figure_text(k_figures.at(figure), value))}, " "));
        }
    };
    add(k_sm_activity, "figure_sm_activity"_msg);
    add(k_tensor_activity, "figure_tensor_activity"_msg);
    add(k_memory_activity, "figure_bandwidth"_msg);
    add(k_power_share, "figure_power_share"_msg);
    if (usage.figures[k_throttled] > 0) {
        add(k_throttled, "figure_throttled"_msg);
    }
    return joined(std::move(parts), ", ");
}

Message utilisation_text(const Usage& usage) {
    return "utilisation_measured"_msg(mark_of(usage) + percent_text(usage.figures[k_utilisation]),
                                      mark_of(usage) + format_amount(usage.idle_hours()),
                                      format_percent(usage.measured_share()));
}

}  // namespace gpu_report
