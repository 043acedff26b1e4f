#include <algorithm>
#include <utility>

#include "reporter/accounting/bills/budgets.h"
#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/usage/usage_view.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {
namespace {

UsageRequest usage_request(const ReportContext& context) {
    const Options& options = context.options;
    UsageRequest request;
    request.window = window_in(options, context.now, context.zone);
    request.filter = usage_filter(context);
    request.top = options.positive<size_t>("top");
    request.with_peaks = options.has("peak");
    request.with_jobs = options.has("jobs");
    request.of_waste = options.has("waste");
    if (options.has("sort") && !request.with_jobs) {
        throw InputError("sort_needs_jobs"_msg);
    }
    if (options.has("sort") || (request.with_jobs && request.top && !request.of_waste)) {
        request.job_order = JobOrder::parse(options.text("sort").value_or("gpu-hours"));
    }
    request.streams_jobs =
        request.with_jobs && !request.of_waste && (format_in(options) != Format::text || !request.top);
    request.with_breakdown = !options.has("by") && request.filter.users.size() == 1;
    request.keys = options.has("by") ? keys_in(options) : request.keys;
    // CSV has budgets only in rows that are their holders'.
    request.with_budgets =
        format_in(options) != Format::csv || (request.keys.size() == 1 && !request.with_jobs);
    return request;
}

// Writes the answer but for the end of its JSON. Once a part has gone out, it cannot be begun again.
void write_with_jobs(const UsageReport& report, History& history, const UsageContext& usage, Format format,
                     const PartSink& write) {
    const RunCsv csv(report.is_priced, report.zone, report.limited_to);
    const bool is_json = format == Format::json;
    bool has_begun = false;
    const auto append = [&](const RunUsage& entry, std::string& text) {
        is_json ? run_json(entry, report.is_priced, report.zone).print_to(text += ',')
                : csv.append_row(entry, text);
    };
    const auto write_part = [&](std::string_view text) {
        if (!std::exchange(has_begun, true)) {
            if (is_json) {
                write_usage_json(report, write);
            }
            write(is_json ? R"(,"jobs":[)" : csv.header());
            text.remove_prefix(is_json && !text.empty() ? 1 : 0);
        }
        write(text);
    };
    try {
        stream_runs(history, report.choice, usage, append, write_part);
    } catch (const std::runtime_error& error) {
        if (!has_begun) {
            throw;
        }
        throw SourceError("job_list_not_finished"_msg(message_of(error)));
    }
}

Answer answer_usage(const ReportContext& context) {
    const UsageRequest request = usage_request(context);
    const Format format = format_in(context.options);
    UsageReport report;
    std::string text;
    const auto write = context.write ? context.write : [&](std::string_view part) { text += part; };
    Answer result = context.read_history(
        {.filter = request.filter,
         .tells_nodes_apart = by_place(request.keys),
         .with_tariff = true,
         // A budget's name may yet be corrected.
         .needs_budget =
             [&](const Budget& budget) { return may_concern(budget.holder, request.keys, request.filter); },
         .running_figures = request.window.to < context.now - k_day ? HistoryNeeds::Freshness::none
                            : request.of_waste || request.with_jobs ? HistoryNeeds::Freshness::needed
                                                                    : HistoryNeeds::Freshness::in_totals},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            report = find_usage(history, request, usage, warnings);
            check_filter(request.filter, history, usage);
            report.choice.is_in_brief = format != Format::json;
            if (request.streams_jobs && format == Format::text) {
                RunTable table(report.is_priced, report.zone, MeasuredColumns(report.total));
                stream_runs(history, report.choice, usage, std::bind_front(&RunTable::append_row, &table),
                            std::bind_front(&RunTable::add, &table));
                text = std::move(table).draw(context.style);
            } else if (request.streams_jobs) {
                write_with_jobs(report, history, usage, format, write);
            }
        });
    if (format == Format::text) {
        text = usage_text(report, std::move(text), context.style);
    } else if (!request.streams_jobs) {
        format == Format::json ? write_usage_json(report, write) : write_usage_csv(report, write);
    }
    if (format == Format::json) {
        text += (request.streams_jobs ? "]," : ",") +
                std::string(with_warnings(Json::object(), result.warnings).inside()) + "}\n";
    }
    result.text = std::move(text);
    return result;
}

}  // namespace

Report usage_report() {
    return {.title = "report_usage"_msg,
            .flags = report_flags({SharedFlags::place, SharedFlags::people, SharedFlags::window,
                                   SharedFlags::billing, SharedFlags::job_name},
                                  {{"--all-jobs", Flag::on_off},
                                   {"--peak", Flag::on_off},
                                   {"--jobs", Flag::on_off},
                                   {"--waste", Flag::on_off},
                                   {"--group"},
                                   {"--state"},
                                   {"--by"},
                                   {"--sort"},
                                   {"--top"}}),
            .chosen_by = {},
            .default_option = {"since", "30d"},
            .routes = {{"usage"}, {"waste", "waste"}},
            .answer = answer_usage};
}

}  // namespace gpu_report
