#include "reporter/accounting/totals/check_filter.h"
#include "reporter/reports/all_reports.h"
#include "reporter/reports/faults/faults_view.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/views/suspects_view.h"

namespace gpu_report {

namespace {

// The jobs that they hit are those that the ledger has of this time.
Window time_of_faults(const std::vector<CardFaults>& cards, Time now) {
    Window time{now, 0};
    for (const CardFaults& card : cards) {
        for (const CardFaults::Entry& entry : card.faults) {
            time = {std::min(time.from, entry.episode.fault.since),
                    std::max(time.to, entry.episode.cleared.value_or(now))};
        }
    }
    return time;
}

Answer answer_faults(const ReportContext& context) {
    const Window window = window_in(context.options, context.now, context.zone);
    const UsageFilter filter = usage_filter(context);
    std::vector<CardFaults> cards;
    std::vector<Suspect> suspects;
    Answer result = context.read_history(
        {.filter = filter, .is_of_whole_cluster = true},
        [&](History& history, const UsageContext& usage, Warnings& warnings) {
            cards = find_faults(history, filter, window, usage, warnings);
            suspects = find_suspects(history, filter, window, usage);
            if (!cards.empty()) {
                add_warnings(
                    history.coverage(time_of_faults(cards, context.now), filter.clusters, usage.open_runs),
                    context.zone, warnings);
            } else {
                check_filter(filter, history, usage);
            }
        });
    return result.draw(
        format_in(context.options),
        {[&] {
             return faults_text(cards, window, context.zone, context.style) +
                    suspects_text(suspects, context.style);
         },
         [&] {
             return std::move(
                 faults_json(cards, window, context.zone).set("suspects", suspects_json(suspects)));
         },
         [&] { return faults_csv(cards, context.zone); }});
}

}  // namespace

Report faults_report() {
    return {.title = title_for_flag("faults"),
            .flags = report_flags({SharedFlags::place, SharedFlags::people, SharedFlags::window,
                                   SharedFlags::billing, SharedFlags::job_name},
                                  {{"--faults", Flag::on_off}}),
            .chosen_by = {"faults"},
            .routes = {{"faults", "faults"}},
            .answer = answer_faults};
}

}  // namespace gpu_report
