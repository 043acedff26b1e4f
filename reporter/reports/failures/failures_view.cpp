#include "reporter/reports/failures/failures_view.h"

#include <fmt/core.h>

#include "reporter/model/names.h"
#include "reporter/util/number_text.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/job_end_view.h"
#include "reporter/views/jobs_view.h"
#include "reporter/views/suspects_view.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// Those with a job, the most GPU time first.
std::vector<Cause> causes_in(const UsageByCause& row) {
    std::vector<Cause> causes;
    for (size_t cause = 0; cause < row.causes.size(); ++cause) {
        causes.insert(causes.end(), row.causes.at(cause).jobs > 0 ? 1 : 0, static_cast<Cause>(cause));
    }
    std::ranges::stable_sort(causes, std::greater{}, [&](Cause cause) { return row.of(cause).gpu_seconds; });
    return causes;
}

std::string share_text(double part, double whole) {
    return format_percent(whole > 0 ? std::optional(part / whole) : std::nullopt);
}

int64_t least_of_size(int64_t most) {
    return most / 2 + 1;
}

std::string causes_table(const UsageByCause& total, const Style& style) {
    Table table({{"title_how_they_ended"_msg},
                 {"title_jobs"_msg, Column::right},
                 {"title_gpu_hours"_msg, Column::right},
                 {"title_share_of_time"_msg, Column::right}});
    for (const Cause cause : causes_in(total)) {
        const GpuTime& usage = total.of(cause);
        table.add({cause_text(cause), with_commas(usage.jobs), gpu_hours_text(usage),
                   share_text(usage.gpu_seconds, total.gpu_seconds())});
    }
    return table.draw(style);
}

std::string rows_table(const FailuresReport& report, const Style& style) {
    const std::vector<UsageKey>& keys = report.request.keys;
    std::vector<Column> columns;
    std::ranges::transform(keys, std::back_inserter(columns),
                           [](UsageKey key) { return Column{title_of(key)}; });
    columns.insert(columns.end(), {{"title_gpu_hours"_msg, Column::right},
                                   {"title_lost_hours"_msg, Column::right},
                                   {"title_share_of_time"_msg, Column::right},
                                   {"title_lost_to"_msg, Column::shrinks}});
    Table table(columns);
    table.add_many(report.rows.size(), [&](size_t number, Table::Row& cells) {
        const UsageByCause& row = report.rows[number];
        for (size_t i = 0; i < keys.size(); ++i) {
            const std::string& value = row.group.values[i];
            cells.emplace_back(keys[i] == UsageKey::type ? type_name(value)
                               : value.empty()           ? k_unknown
                                                         : value);
        }
        std::vector<Message> reasons;
        for (const Cause cause : causes_in(row)) {
            if (cause > Cause::completed && cause != Cause::cancelled) {
                reasons.push_back("n_tasks_that"_msg(row.of(cause).jobs, cause_text(cause)));
            }
        }
        cells.insert(
            cells.end(),
            {format_amount(row.gpu_seconds() / k_hour), format_amount(row.lost_gpu_seconds() / k_hour),
             share_text(row.lost_gpu_seconds(), row.gpu_seconds()), joined(reasons, "; ")});
    });
    return table.empty()
               ? ""
               : "\n" + table.draw(style) +
                     (report.rows_left_out == 0 ? ""
                                                : style.line("rows_not_shown"_msg(report.rows_left_out)));
}

std::string interruptions_table(const FailuresReport& report, const Style& style) {
    Table table({{"title_job_size"_msg},
                 {"title_runs"_msg, Column::right},
                 {"title_hours_run"_msg, Column::right},
                 {"title_interruptions"_msg, Column::right},
                 {"title_hours_between"_msg, Column::right}});
    for (const auto& [most, sums] : report.by_size) {
        table.add({most <= 2 ? std::to_string(most) : fmt::format("{}-{}", least_of_size(most), most),
                   with_commas(sums.runs), format_amount(static_cast<double>(sums.time) / k_hour),
                   with_commas(sums.count), format_amount(sums.mean_hours_between())});
    }
    return table.empty() ? "" : "\n" + style.line("interruptions_by_hardware"_msg) + table.draw(style);
}

Fields& add_usage(Fields& fields, const GpuTime& usage) {
    return fields.add("jobs", usage.jobs)
        .add("gpu_hours", usage.knows_gpu_time() ? std::optional(usage.gpu_hours()) : std::nullopt)
        .add("lower_bound", usage.certainty.is_lower_bound());
}

Json& add_causes(Json& object, const UsageByCause& row) {
    Json causes = Json::array();
    for (const Cause cause : causes_in(row)) {
        if (Fields fields; cause >= Cause::completed) {
            causes.add(add_usage(fields.add_text("cause", name_of(cause)), row.of(cause)).json());
        }
    }
    Fields running;
    Fields unknown;
    return object.set("causes", causes)
        .set("running", add_usage(running, row.of(Cause::running)).json())
        .set("unknown", add_usage(unknown, row.of(Cause::unknown)).json())
        .set("lost_gpu_hours", row.lost_gpu_seconds() / k_hour);
}

}  // namespace

std::string failures_text(const FailuresReport& report, const TimeZone& zone, const Style& style) {
    const Message window = describe(report.request.window, zone);
    const Message whose = report.limited_to.empty() ? Message() : "only_jobs_of"_msg(report.limited_to);
    const UsageByCause& total = report.total;
    const std::string suspects = suspects_text(report.suspects.value_or(std::vector<Suspect>{}), style);
    if (causes_in(total).empty()) {
        return style.line(joined({whose, "no_such_job_ran"_msg(window)}, ": ")) + suspects;
    }
    const Message headline = "gpu_hours_lost"_msg(format_amount(total.lost_gpu_seconds() / k_hour),
                                                  format_amount(total.gpu_seconds() / k_hour),
                                                  share_text(total.lost_gpu_seconds(), total.gpu_seconds()));
    return style.line(joined({whose, headline}, ": "), ink::k_bold) + style.line(window) + "\n" +
           causes_table(total, style) + rows_table(report, style) + interruptions_table(report, style) +
           (suspects.empty() && report.suspects ? "\n" + style.line("no_suspects"_msg) : suspects);
}

Json failures_json(const FailuresReport& report, const TimeZone& zone) {
    Json answer = window_fields(report.request.window, zone).json();
    add_causes(answer.set("coverage", coverage_json(report.coverage, zone)), report.total);
    Json rows = Json::array();
    for (const UsageByCause& row : report.rows) {
        Json item = key_fields(row.group, report.request.keys).json();
        rows.add(add_causes(item, row));
    }
    Json sizes = Json::array();
    for (const auto& [most, sums] : report.by_size) {
        Json size = Json::object();
        size.set("min_gpus", least_of_size(most)).set("max_gpus", most).set("runs", sums.runs);
        size.set("hours", static_cast<double>(sums.time) / k_hour).set("interruptions", sums.count);
        sizes.add(size.set("mean_hours_between", sums.mean_hours_between()));
    }
    answer.set("rows", rows).set("interruptions", sizes);
    answer.set("suspects", report.suspects ? suspects_json(*report.suspects) : Json(nullptr));
    if (!report.limited_to.empty()) {
        answer.set("limited_to", report.limited_to);
    }
    return answer;
}

std::string failures_csv(const FailuresReport& report) {
    const std::vector<UsageKey>& keys = report.request.keys;
    const auto fields_of = [&](const UsageByCause& row, Cause cause) {
        Fields fields = key_fields(row.group, keys);
        add_usage(fields.add_text("cause", cause == Cause::running ? "running" : name_of(cause)),
                  row.of(cause));
        return report.limited_to.empty() ? fields : fields.add("limited_to", report.limited_to);
    };
    UsageByCause blank;
    blank.group.values.resize(keys.size());
    std::string text = fields_of(blank, Cause::unknown).csv_header();
    for (const UsageByCause& row : keys.empty() ? std::span(&report.total, 1) : std::span(report.rows)) {
        for (const Cause cause : causes_in(row)) {
            fields_of(row, cause).append_csv_row(text);
        }
    }
    return text;
}

}  // namespace gpu_report
