#include <utility>

#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/reports/who/who_view.h"

namespace gpu_report {
namespace {

Window window_of_who(const ReportContext& context) {
    const Options& options = context.options;
    if (options.has("since") || options.has("until") || options.has("period")) {
        return window_in(options, context.now, context.zone);
    }
    // `now` is rounded up, and open runs end there.
    const Time at = time_in(options, "at", context.now - 1, context.zone).value_or(context.now - 1);
    if (at >= context.now) {
        throw InputError("asked_time_in_future"_msg(format_local(at, context.zone)));
    }
    return {at, at + 1};
}

Answer answer_who(const ReportContext& context) {
    const std::string subject = context.options.text("who").value_or("");
    WhoRequest request = parse_who(subject);
    const std::vector<std::string> nodes = std::exchange(request.filter, usage_filter(context)).nodes;
    request.filter.nodes = nodes;
    request.window = window_of_who(context);
    std::vector<GpuHolder> holders;
    Answer result =
        context.read_history({.filter = request.filter, .tells_nodes_apart = true},
                             [&](History& history, const UsageContext& usage, Warnings& warnings) {
                                 holders = find_holders(history, request, usage, warnings);
                                 check_filter(request.filter, history, usage);
                             });
    result.draw(format_in(context.options),
                {[&] { return who_text(holders, subject, request.window, context.zone, context.style); },
                 [&] { return who_json(holders, request.window, context.zone); },
                 [&] { return who_csv(holders, context.zone); }});
    return result;
}

}  // namespace

Report who_report() {
    return {.title = title_for_flag("who"),
            .flags = report_flags(
                {SharedFlags::people, SharedFlags::window, SharedFlags::billing, SharedFlags::job_name},
                {{"--who"}, {"--at"}, {"-p,--partition"}, {"--type"}}),
            .chosen_by = {"who"},
            .routes = {{"who", "who"}},
            .answer = answer_who};
}

}  // namespace gpu_report
