#include "reporter/reports/waits/waits_view.h"

#include <fmt/core.h>

#include <cmath>

#include "reporter/model/names.h"
#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

const char* name_of(WaitKey key) {
    return key ? gpu_report::name_of(*key).data() : "size";
}

std::string wait_text(std::optional<double> seconds) {
    return seconds ? format_duration(std::llround(*seconds)) : k_unknown;
}

Fields& add_waits(Fields& fields, const WaitFigures& figures) {
    return fields.add("jobs", figures.jobs)
        .add("median_wait_seconds", figures.median)
        .add("p90_wait_seconds", figures.p90)
        .add("max_wait_seconds", figures.longest)
        .add("jobs_with_unknown_wait", figures.unknown);
}

Fields fields_of(const WaitGroup& row, const WaitsReport& report) {
    Fields fields;
    for (size_t i = 0; i < row.values.size(); ++i) {
        const WaitKey key = report.request.keys[i];
        key ? fields.add_text(name_of(key), row.values[i]) : fields.add("size", row.size);
    }
    return add_waits(fields, row.figures);
}

std::string score_text(const ForecastScore& score) {
    return fmt::format(
        "For a sample of {}, the expected start was off by a median of {}, and its range held {:.0f}% of the "
        "starts.{}",
        counted(score.jobs, "job"), wait_text(score.error), 100 * score.share_in_range,
        score.baseline_error
            ? " The median wait of the last 20 like jobs was off by " + wait_text(score.baseline_error) + "."
            : "");
}

}  // namespace

std::string waits_text(const WaitsReport& report, const TimeZone& zone, const Style& style) {
    const std::vector<WaitKey>& keys = report.request.keys;
    const WaitFigures& total = report.total;
    const std::string window = describe(report.request.window, zone);
    const std::string whose =
        report.limited_to.empty() ? "" : "Only the jobs of " + printable(report.limited_to) + ": ";
    if (report.rows.empty()) {
        return style.line(whose + "No such job is recorded as started from " + window + ".");
    }
    std::vector<Column> columns;
    for (const WaitKey key : keys) {
        columns.push_back({to_upper(name_of(key))});
    }
    for (const char* title : {"JOBS", "MEDIAN", "90% WITHIN", "LONGEST", "NOT KNOWN"}) {
        columns.push_back({title, Column::right});
    }
    columns.resize(columns.size() - (total.unknown > 0 ? 0 : 1));
    Table table(columns);
    const auto add = [&](Table::Row row, const WaitFigures& figures) {
        row.insert(row.end(), {with_commas(figures.jobs), wait_text(figures.median), wait_text(figures.p90),
                               wait_text(figures.longest), with_commas(figures.unknown)});
        table.add({row.begin(), row.begin() + std::ssize(columns)});
    };
    for (const WaitGroup& group : report.rows) {
        Table::Row row;
        for (size_t i = 0; i < keys.size(); ++i) {
            row.emplace_back(keys[i] == UsageKey::type ? type_name(group.values[i])
                             : group.values[i].empty() ? k_unknown
                                                       : group.values[i]);
        }
        add(std::move(row), group.figures);
    }
    Table::Row all(keys.size(), "");
    all.front() = {"total", ink::k_bold};
    add(std::move(all), total);
    const std::string headline =
        total.median
            ? fmt::format("{} waited a median of {}", counted(total.jobs, "job"), wait_text(total.median))
            : "It is not known how long these jobs waited";
    return style.line(whose + headline, ink::k_bold) + style.line(window) + "\n" + table.draw(style) +
           (report.rows_left_out == 0
                ? ""
                : fmt::format("The total includes {} not shown.\n",
                              counted(static_cast<int64_t>(report.rows_left_out), "row"))) +
           (report.forecasts ? "\n" + style.line(score_text(*report.forecasts)) : "");
}

Json waits_json(const WaitsReport& report, const TimeZone& zone) {
    Json rows = Json::array();
    for (const WaitGroup& row : report.rows) {
        rows.add(fields_of(row, report).json());
    }
    Fields total;
    Json answer = window_fields(report.request.window, zone).json();
    answer.set("total", add_waits(total, report.total).json()).set("rows", std::move(rows));
    if (const auto& score = report.forecasts) {
        answer.set("forecasts", Fields()
                                    .add("jobs", score->jobs)
                                    .add("median_error_seconds", score->error)
                                    .add("baseline_median_error_seconds", score->baseline_error)
                                    .add("share_in_range", score->share_in_range)
                                    .json());
    }
    answer.set("coverage", coverage_json(report.coverage, zone));
    if (!report.limited_to.empty()) {
        answer.set("limited_to", report.limited_to);
    }
    return answer;
}

std::string waits_csv(const WaitsReport& report, const TimeZone& zone) {
    const auto whole_row = [&](const WaitGroup& row) {
        Fields fields = window_fields(report.request.window, zone, fields_of(row, report));
        add_completeness(fields, report.coverage.certainty());
        return report.limited_to.empty() ? fields
                                         : fields.add_last("limited_to", Fields::Value(report.limited_to));
    };
    std::string text = whole_row({std::vector<std::string>(report.request.keys.size()), {}, {}}).csv_header();
    for (const WaitGroup& row : report.rows) {
        text += whole_row(row).csv_row();
    }
    return text;
}

}  // namespace gpu_report
