#include <algorithm>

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
        throw InputError("--sort orders the list of jobs, so it needs --jobs; rows of totals go by use");
    }
    if (options.has("sort") || (request.with_jobs && request.top && !request.of_waste)) {
        request.job_order = JobOrder::parse(options.text("sort").value_or("gpu-hours"));
    }
    request.streams_jobs =
        request.with_jobs && !request.of_waste && !request.job_order && format_in(options) != Format::text;
    request.with_breakdown = !options.has("by") && request.filter.users.size() == 1;
    if (options.has("by")) {
        request.keys.clear();
    }
    for (const std::string& name : options.list("by")) {
        if (const UsageKey key = parse_usage_key(name); std::ranges::count(request.keys, key) == 0) {
            request.keys.push_back(key);
        }
    }
    return request;
}

// Writes the answer but for its last keys. Once a part has gone out, it cannot be begun again.
void write_with_jobs(const UsageReport& report, History& history, const UsageContext& usage, Format format,
                     const std::function<void(std::string_view)>& write) {
    std::string head = format == Format::json ? usage_json(report).print() : usage_csv(report);
    const size_t header_size = head.size();
    if (format == Format::json) {
        head.resize(head.size() - std::string_view("]}").size());
    }
    bool has_begun = false;
    try {
        stream_runs(
            history, report.job_ids, report.request.filter, report.request.window, usage,
            [&](const std::vector<RunUsage>& runs) {
                if (format == Format::csv) {
                    write(std::string_view(runs_csv(runs, report.is_priced, report.zone, report.limited_to))
                              .substr(has_begun ? header_size : 0));
                } else {
                    write(has_begun ? "," : head);
                    const std::string list = runs_json(runs, report.is_priced, report.zone).print();
                    write(std::string_view(list).substr(1, list.size() - 2));
                }
                has_begun = true;
            });
    } catch (const std::runtime_error& error) {
        if (!has_begun) {
            throw;
        }
        throw SourceError(std::string("the list of jobs could not be finished, so none of it is given: ") +
                          error.what());
    }
    write(has_begun ? "" : head);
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
         .running_figures = request.window.to < context.now - k_day ? HistoryNeeds::Freshness::none
                            : request.of_waste || request.with_jobs ? HistoryNeeds::Freshness::needed
                                                                    : HistoryNeeds::Freshness::in_totals},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            report = find_usage(history, request, usage, warnings);
            check_filter(request.filter, history, usage);
            if (request.streams_jobs) {
                write_with_jobs(report, history, usage, format, write);
            }
        });
    if (request.streams_jobs) {
        result.text = std::move(
            text += format == Format::json ? "],\"warnings\":" + Json(result.warnings).print() + "}\n" : "");
        return result;
    }
    result.draw(format, {[&] { return usage_text(report, context.style); },
                         [&] { return usage_json(report); }, [&] { return usage_csv(report); }});
    return result;
}

}  // namespace

Report usage_report() {
    return {.title = "a usage report",
            .flags = report_flags(
                {SharedFlags::place, SharedFlags::people, SharedFlags::window, SharedFlags::billing},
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
