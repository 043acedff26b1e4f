#include "reporter/reports/waits/waits_view.h"

#include <fmt/core.h>

#include <cmath>

#include "reporter/model/names.h"
#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/json_list.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"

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

Message score_text(const ForecastScore& score) {
    return sentence(
        joined({"forecast_score"_msg(score.jobs, wait_text(score.error),
                                     fmt::format("{:.0f}", 100 * score.share_in_range)),
                score.baseline_error ? "baseline_score"_msg(wait_text(score.baseline_error)) : Message()},
               ". "));
}

}  // namespace

std::string waits_text(const WaitsReport& report, const TimeZone& zone, const Style& style) {
    const std::vector<WaitKey>& keys = report.request.keys;
    const WaitFigures& total = report.total;
    const Message window = describe(report.request.window, zone);
    const Message whose = report.limited_to.empty() ? Message() : "only_jobs_of"_msg(report.limited_to);
    if (report.rows.empty()) {
        return style.line(joined({whose, "no_such_job_started"_msg(window)}, ": "));
    }
    std::vector<Column> columns;
    for (const WaitKey key : keys) {
        columns.push_back({key ? title_of(*key) : "title_job_size"_msg});
    }
    for (const MessageId title : {"title_jobs"_msg, "title_median"_msg, "title_p90"_msg, "title_longest"_msg,
                                  "title_not_known"_msg}) {
        columns.push_back({title, Column::right});
    }
    columns.resize(columns.size() - (total.unknown > 0 ? 0 : 1));
    Table table(columns);
    const auto add_figures = [&](Table::Row& row, const WaitFigures& figures) {
        row.emplace_back(with_commas(figures.jobs));
        for (const std::optional<double> seconds : {figures.median, figures.p90, figures.longest}) {
            row.emplace_back(wait_text(seconds));
        }
        if (total.unknown > 0) {
            row.emplace_back(with_commas(figures.unknown));
        }
    };
    table.add_many(report.rows.size(), [&](size_t number, Table::Row& row) {
        const WaitGroup& group = report.rows[number];
        for (size_t i = 0; i < keys.size(); ++i) {
            row.emplace_back(keys[i] == UsageKey::type ? type_name(group.values[i])
                             : group.values[i].empty() ? k_unknown
                                                       : group.values[i]);
        }
        add_figures(row, group.figures);
    });
    Table::Row all(keys.size(), "");
    all.front() = {"row_of_total"_msg, ink::k_bold};
    add_figures(all, total);
    table.add(all);
    const Message headline =
        total.median ? "jobs_waited_median"_msg(total.jobs, wait_text(total.median)) : "waits_not_known"_msg;
    return style.line(joined({whose, headline}, ": "), ink::k_bold) + style.line(window) + "\n" +
           table.draw(style) +
           (report.rows_left_out == 0 ? "" : "rows_not_shown"_msg(report.rows_left_out).text() + "\n") +
           (report.forecasts ? "\n" + style.line(score_text(*report.forecasts)) : "");
}

Json waits_json(const WaitsReport& report, const TimeZone& zone) {
    const Json rows =
        long_list_of(report.rows, [&](const WaitGroup& row) { return fields_of(row, report).json(); });
    Fields total;
    Json answer = window_fields(report.request.window, zone).json();
    answer.set("total", add_waits(total, report.total).json()).set("rows", rows);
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
        if (!report.limited_to.empty()) {
            fields.add_newest("limited_to", report.limited_to);
        }
        return fields;
    };
    return csv_of(report.rows, whole_row, {std::vector<std::string>(report.request.keys.size()), {}, {}});
}

}  // namespace gpu_report
