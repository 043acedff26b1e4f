#include "reporter/reports/demand/demand_view.h"

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// In the order of IdleCause.
constexpr auto k_cause_keys = std::to_array<const char*>(
    {"free_for_cpus_or_memory", "free_for_limits", "free_for_reservations", "free_for_other_causes"});

std::optional<double> mean(double sum, double seconds) {
    return seconds > 0 ? std::optional(sum / seconds) : std::nullopt;
}

std::string step_name(const Demand& step, const DemandRequest& request, const TimeZone& zone) {
    return request.unit ? name_of(calendar_unit_of(*request.unit).value(), step.recorded.span.from, zone)
                        : format_local(step.recorded.span.from, zone).substr(0, 14) + "00";
}

Fields fields_of(const TypeDemand& type, const Demand& demand, const std::string& period,
                 const TimeZone& zone) {
    const DemandFigures figures(demand);
    const DemandSums& sums = figures.sums;
    Fields fields;
    fields.add("cluster", type.cluster).add_text("type", type.type).add_text("period", period);
    fields.add("gpus", figures.gpus())
        .add("held", figures.of(sums.held))
        .add("queued", figures.of(sums.queued))
        .add("peak_queued", sums.most_queued)
        .add("out_of_service", figures.out_of_service())
        .add("full_share", figures.full())
        .add("free_while_waiting", figures.idle(sums.all_idle()));
    for (size_t cause = 0; cause < k_cause_keys.size(); ++cause) {
        fields.add(k_cause_keys.at(cause), figures.of(sums.idle.at(cause), figures.has_notes));
    }
    fields.add("free_for_unknown_causes", figures.idle(sums.idle_for_unknown_cause))
        .add("counted_share", mean(demand.listed.seconds, demand.recorded.seconds))
        .add("sampled_share", mean(demand.noted.seconds, demand.recorded.seconds))
        .add_last("queued_lower_bound", demand.queued_is_lower_bound())
        .add_newest("held_lower_bound", demand.lacks_jobs());
    return window_fields(sums.span, zone, add_completeness(fields, demand.certainty));
}

Table new_table(const Message& first_title) {
    return Table({{first_title},
                  {"title_gpus"_msg, Column::right},
                  {"title_held"_msg, Column::right},
                  {"title_queued"_msg, Column::right},
                  {"title_peak"_msg, Column::right, 1},
                  {"title_out_of_service"_msg, Column::right},
                  {"title_full"_msg, Column::right},
                  {"title_stood_free"_msg, Column::right}});
}

Table::Row row_of(const std::string& name, const Demand& demand) {
    const DemandFigures figures(demand);
    const DemandSums& sums = figures.sums;
    const auto installed = figures.gpus();
    const FigureMark queued_mark = mark_for(demand.queued_is_lower_bound(), false);
    return {
        name,
        installed ? format_count(*installed) : k_unknown,
        mark_for(demand.lacks_jobs(), demand.certainty.is_estimate()) + format_amount(figures.of(sums.held)),
        queued_mark + format_amount(figures.of(sums.queued)),
        queued_mark + format_count(sums.most_queued),
        format_amount(figures.out_of_service()),
        format_percent(figures.full()),
        format_amount(figures.idle(sums.all_idle()))};
}

}  // namespace

std::string demand_text(const std::vector<TypeDemand>& types, const DemandRequest& request,
                        const TimeZone& zone, const Style& style) {
    if (types.empty()) {
        return style.line("no_such_gpus_recorded"_msg(describe(request.window, zone)));
    }
    const bool is_of_several = types.front().cluster != types.back().cluster;
    Table totals = new_table("title_type"_msg);
    Table causes({{"title_why_gpus_stood_free"_msg},
                  {"title_no_cpus_or_memory"_msg, Column::right},
                  {"title_limits"_msg, Column::right},
                  {"title_reserved"_msg, Column::right},
                  {"title_other"_msg, Column::right},
                  {"title_unknown"_msg, Column::right}});
    std::string over_time;
    bool is_partial = false;
    Window span{k_max_time, 0};
    for (const TypeDemand& type : types) {
        const std::string name = (is_of_several ? type.cluster + " " : "") + type_name(type.type);
        const DemandSums& total = type.total.shown();
        totals.add(row_of(name, type.total));
        span = {std::min(span.from, total.span.from), std::max(span.to, total.span.to)};
        if (DemandFigures(type.total).idle(total.all_idle()) > 0) {
            Table::Row row{name};
            std::ranges::for_each(
                total.idle, [&](double sum) { row.emplace_back(format_percent(sum / total.all_idle())); });
            row.emplace_back(format_percent(total.idle_for_unknown_cause / total.all_idle()));
            causes.add(row);
        }
        Table steps = new_table(verbatim(name));
        std::ranges::for_each(
            type.steps, [&](const Demand& step) { steps.add(row_of(step_name(step, request, zone), step)); });
        over_time += type.steps.size() > 1 ? "\n" + steps.draw(style) : "";
        is_partial = is_partial || type.total.noted.seconds < type.total.recorded.seconds * 0.95;
    }
    return style.line("mean_numbers_of_gpus"_msg, ink::k_bold) + style.line(describe(span, zone)) + "\n" +
           totals.draw(style) + (causes.empty() ? "" : "\n" + causes.draw(style)) + over_time + "\n" +
           style.note("what_full_means"_msg) +
           (request.is_of_a_part() ? style.note("what_queued_counts"_msg)
            : is_partial           ? style.note("sync_watched_a_part"_msg)
                                   : "");
}

Json demand_json(const DemandReport& report, const DemandRequest& request, const TimeZone& zone) {
    Json totals = Json::array();
    Json rows = Json::array();
    for (const TypeDemand& type : report.types) {
        totals.add(fields_of(type, type.total, "", zone).json());
        for (const Demand& step : type.steps) {
            rows.add(fields_of(type, step, step_name(step, request, zone), zone).json());
        }
    }
    return std::move(window_fields(request.window, zone)
                         .json()
                         .set("coverage", coverage_json(report.coverage, zone))
                         .set("types", totals)
                         .set("rows", rows));
}

std::string demand_csv(const std::vector<TypeDemand>& types, const DemandRequest& request,
                       const TimeZone& zone) {
    std::string text = fields_of({}, {}, "", zone).csv_header();
    for (const TypeDemand& type : types) {
        for (const Demand& step : type.steps) {
            fields_of(type, step, step_name(step, request, zone), zone).append_csv_row(text);
        }
    }
    return text;
}

}  // namespace gpu_report
