#include <algorithm>

#include "reporter/accounting/totals/check_filter.h"
#include "reporter/render/json_stream.h"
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
        request.with_jobs && !request.of_waste && !request.job_order && format_in(options) != Format::text;
    request.with_breakdown = !options.has("by") && request.filter.users.size() == 1;
    request.keys = options.has("by") ? keys_in(options) : request.keys;
    return request;
}

// Writes the answer but for the end of its JSON. Once a part has gone out, it cannot be begun again.
void write_with_jobs(const UsageReport& report, History& history, const UsageContext& usage,
                     std::optional<JsonStream>& json, const std::function<void(std::string_view)>& write) {
    bool has_begun = false;
    const auto write_part = [&](const std::vector<RunUsage>& runs) {
        if (json) {
            json->add_items(runs_json(runs, report.is_priced, report.zone));
        }
        write(json ? json->take_text()
                   : runs_csv(runs, report.is_priced, report.zone, report.limited_to, !has_begun));
        has_begun = true;
    };
    try {
        stream_runs(history, report.job_ids, report.request.filter, report.request.window, usage, write_part);
    } catch (const std::runtime_error& error) {
        if (!has_begun) {
            throw;
        }
        throw SourceError("job_list_not_finished"_msg(message_of(error)));
    }
    write_part({});
}

Answer answer_usage(const ReportContext& context) {
    const UsageRequest request = usage_request(context);
    const Format format = format_in(context.options);
    UsageReport report;
    std::string text;
    std::optional<JsonStream> json;
    const auto write = context.write ? context.write : [&](std::string_view part) { text += part; };
    Answer result = context.read_history(
        {.filter = request.filter,
         .tells_nodes_apart = by_place(request.keys),
         .with_tariff = true,
         .running_figures = request.window.to < context.now - k_day ? HistoryNeeds::Freshness::none
                            : request.of_waste || request.with_jobs ? HistoryNeeds::Freshness::needed
                                                                    : HistoryNeeds::Freshness::in_totals},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            report = find_usage(history, request, usage, warnings);
            check_filter(request.filter, history, usage);
            if (request.streams_jobs) {
                if (format == Format::json) {
                    json.emplace(usage_json(report), "jobs");
                }
                write_with_jobs(report, history, usage, json, write);
            }
        });
    if (request.streams_jobs) {
        if (json) {
            json->finish(with_warnings(Json::object(), result.warnings));
            text += json->take_text() + "\n";
        }
        result.text = std::move(text);
        return result;
    }
    result.draw(format, {[&] { return usage_text(report, context.style); },
                         [&] { return usage_json(report); }, [&] { return usage_csv(report); }});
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
