#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/demand/demand_view.h"
#include "reporter/reports/flags.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

std::optional<UsageKey> unit_for(const Options& options, Window window) {
    const Seconds length = window.length();
    std::vector<std::string> names = options.list("by");
    std::erase_if(names, [](const std::string& name) {
        return equals_ignoring_case(name, "type") || equals_ignoring_case(name, "cluster");
    });
    if (names.empty()) {
        return length <= 2 * k_day ? std::nullopt
                                   : std::optional(length <= 35 * k_day    ? UsageKey::day
                                                   : length <= 190 * k_day ? UsageKey::week
                                                                           : UsageKey::month);
    }
    if (names.size() == 1 && parse_calendar_unit(names.front())) {
        return parse_usage_key(names.front());
    }
    if (names.size() > 1 || !equals_ignoring_case(names.front(), "hour")) {
        throw InputError("demand_goes_by_time"_msg(quote(join(names, ","))));
    }
    if (length > 366 * k_day) {
        throw InputError("hours_cover_a_year"_msg);
    }
    return std::nullopt;
}

Answer answer_demand(const ReportContext& context) {
    const Window window = window_in(context.options, context.now, context.zone);
    const DemandRequest request{window, usage_filter(context), unit_for(context.options, window)};
    DemandReport report;
    Answer result =
        context.read_history({.filter = request.filter, .is_of_whole_cluster = true},
                             [&](History& history, const UsageContext& usage, Warnings& warnings) {
                                 report = find_demand(history, request, usage, warnings);
                                 check_filter(request.filter, history, usage);
                             });
    return result.draw(format_in(context.options),
                       {[&] { return demand_text(report.types, request, context.zone, context.style); },
                        [&] { return demand_json(report, request, context.zone); },
                        [&] { return demand_csv(report.types, request, context.zone); }});
}

}  // namespace

Report demand_report() {
    return {.title = title_for_flag("demand"),
            .flags = report_flags({SharedFlags::place, SharedFlags::window},
                                  {{"--demand", Flag::on_off}, {"--by"}}),
            .chosen_by = {"demand"},
            .routes = {{"demand", "demand"}},
            .answer = answer_demand};
}

}  // namespace gpu_report
