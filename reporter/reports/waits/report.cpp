#include <algorithm>

#include "reporter/reports/all_reports.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/totals/coverage_view.h"
#include "reporter/reports/totals/filter.h"
#include "reporter/reports/waits/waits_view.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

Answer answer_waits(const ReportContext& context) {
    const Options& options = context.options;
    WaitsRequest request{window_in(options, context.now, context.zone),
                         usage_filter(context),
                         {},
                         options.positive<size_t>("top")};
    for (const std::string& name :
         options.has("by") ? options.list("by") : std::vector<std::string>{"type"}) {
        const WaitKey key = equals_ignoring_case(name, "size") ? WaitKey() : parse_usage_key(name);
        if (std::ranges::count(request.keys, key) == 0) {
            request.keys.push_back(key);
        }
    }
    WaitsReport report;
    Answer result =
        context.read_history({.filter = request.filter, .tells_nodes_apart = by_place(request.usage_keys())},
                             [&](History& history, const UsageContext& usage, Warnings& warnings) {
                                 report = find_waits(history, request, usage);
                                 check_filter(request.filter, history, usage);
                                 add_warnings(report.coverage, context.zone, warnings);
                                 if (report.total.unknown > 0) {
                                     warnings.push_back(counted(report.total.unknown, "job") +
                                                        " with no submit time: the wait is unknown, and is "
                                                        "left out. `gpu-report import` fills it in");
                                 }
                             });
    return result.draw(format_in(options), {[&] { return waits_text(report, context.zone, context.style); },
                                            [&] { return waits_json(report, context.zone); },
                                            [&] { return waits_csv(report, context.zone); }});
}

}  // namespace

Report waits_report() {
    return {.title = "--waits",
            .flags = report_flags(
                {SharedFlags::place, SharedFlags::people, SharedFlags::window, SharedFlags::billing},
                {{"--waits", Flag::on_off},
                 {"--all-jobs", Flag::on_off},
                 {"--group"},
                 {"--state"},
                 {"--by"},
                 {"--top"}}),
            .chosen_by = {"waits"},
            .routes = {{"waits", "waits"}},
            .answer = answer_waits};
}

}  // namespace gpu_report
