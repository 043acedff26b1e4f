#include <algorithm>

#include "reporter/accounting/usage/capacity.h"
#include "reporter/reports/usage/usage_view.h"
#include "reporter/util/json_list.h"
#include "reporter/views/budgets_view.h"
#include "reporter/views/coverage_view.h"
#include "reporter/views/figures_view.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {
namespace {

Fields& add_usage(Fields& fields, const Usage& usage, const UsageReport& report) {
    add_hours(fields, usage).add("jobs", usage.jobs);
    if (report.request.with_peaks) {
        fields.add("peak_gpus", usage.peak_gpus)
            .add("peak_cpus", usage.cpu_seconds ? std::optional(usage.peak_cpus) : std::nullopt)
            .add("summed_gpus", usage.summed_gpus)
            .add("summed_cpus", usage.cpu_seconds ? std::optional(usage.summed_cpus) : std::nullopt);
    }
    if (report.is_priced) {
        fields.add("cost", usage.cost);
    }
    return add_completeness(add_measured(add_certainty(fields, usage), usage), usage.certainty)
        .add_newest("billing_hours", usage.billing_hours());
}

Fields group_fields(const UsageGroup& group, const std::vector<UsageKey>& keys, const UsageReport& report) {
    Fields fields = key_fields(group, keys);
    add_usage(fields, group.usage, report);
    return fields;
}

Fields row_fields(const UsageGroup& row, const UsageReport& report) {
    Fields fields = group_fields(row, report.request.keys, report);
    if (has_capacity(report.request.keys)) {
        fields.add("capacity_share", row.capacity_share).add_newest("down_share", row.down_share);
    }
    if (!report.budgets.empty() && report.request.keys.size() == 1) {
        const BudgetUse budget = row.budget ? *row.budget : BudgetUse{};
        fields.add_text("budget_period", budget.period_name)
            .add("budget_gpu_hours",
                 row.budget && budget.unit() == k_gpu_hours_unit ? std::optional(budget.limit) : std::nullopt)
            .add("budget_share", budget.share())
            .add_text("budget_runs_out", budget.last_day());
    }
    if (!report.limited_to.empty()) {
        fields.add_newest("limited_to", row.is_partial ? std::optional(report.limited_to) : std::nullopt);
    }
    return fields;
}

}  // namespace

void write_usage_json(const UsageReport& report, const PartSink& write) {
    const UsageRequest& request = report.request;
    Json answer = window_fields(request.window, report.zone).json();
    if (report.is_priced) {
        answer.set("currency", text_or_null(report.currency));
    }
    Fields total;
    answer.set("total", add_usage(total, report.total, report).json());
    answer.set("coverage", coverage_json(report.coverage, report.zone));
    if (!report.limited_to.empty()) {
        answer.set("limited_to", report.limited_to);
    }
    write("{" + std::string(answer.inside()) + R"(,"rows":[)");
    write_in_order(
        report.rows.size(),
        [&](size_t row, std::string& text) {
            row_fields(report.rows[row], report).json().print_to(text += row > 0 ? "," : "");
        },
        write);
    answer = Json::object();
    if (request.with_breakdown) {
        answer.set("by_type", list_of(report.by_type, [&](const UsageGroup& g) {
                       return group_fields(g, {UsageKey::type}, report).json();
                   }));
        answer.set("by_day", list_of(report.by_day, [&](const UsageGroup& g) {
                       return group_fields(g, {UsageKey::day}, report).json();
                   }));
    }
    if (!report.budgets.empty()) {
        answer.set("budgets", list_of(report.budgets, budget_json));
    }
    if (request.with_jobs || request.of_waste) {
        answer.set("jobs_left_out", report.choice.left_out + report.idle_jobs_left_out);
    }
    if ((request.with_jobs || request.of_waste) && !request.streams_jobs) {
        answer.set("jobs", runs_json(report.runs, report.is_priced, report.zone));
    }
    write(answer.inside().empty() ? "]" : "],");
    write(answer.inside());
}

void write_usage_csv(const UsageReport& report, const PartSink& write) {
    if (report.request.with_jobs) {
        write(RunCsv(report.is_priced, report.zone, report.limited_to).table(report.runs));
        return;
    }
    const auto fields_of = [&](const UsageGroup& row) {
        Fields fields = row_fields(row, report);
        if (report.is_priced) {
            fields.add_text("currency", report.currency);
        }
        return window_fields(row.window, report.zone, std::move(fields));
    };
    UsageGroup blank;
    blank.values.resize(report.request.keys.size());
    write(fields_of(blank).csv_header());
    write_in_order(
        report.rows.size(),
        [&](size_t row, std::string& text) { fields_of(report.rows[row]).append_csv_row(text); }, write);
}

}  // namespace gpu_report
