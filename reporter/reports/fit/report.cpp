#include <algorithm>

#include "reporter/reports/all_reports.h"
#include "reporter/reports/fit/fit_view.h"
#include "reporter/reports/live_query.h"

namespace gpu_report {
namespace {

// The cluster with the most room comes first, in the live reports too.
std::vector<ClusterFit> find_fits(LiveQuery& live, const FitQuestion& question,
                                  const ReportContext& context) {
    const SbatchAnswer sbatch = read_sbatch_answer(context.options.text(k_sbatch_answer).value_or(""));
    std::vector<ClusterFit> fits;
    for (const FreeReport& report : live.reports.clusters) {
        fits.push_back(fit_on(live.scheduler_of(*report.cluster), question, sbatch, context.settings.prices));
    }
    std::ranges::stable_sort(fits, {}, [](const ClusterFit& fit) {
        return std::tuple(fit.options.empty(), fit.report.cluster->is_stale,
                          !fit.options.empty() && fit.options.front().needs_boot, -std::ssize(fit.node_names),
                          fit.report.earliest.value_or(k_max_time));
    });
    std::ranges::sort(live.reports.clusters, {}, [&](const FreeReport& report) {
        return std::ranges::find(fits, report.cluster,
                                 [](const ClusterFit& fit) { return fit.report.cluster; });
    });
    return fits;
}

Answer answer_fit(const ReportContext& context) {
    const Options& options = context.options;
    const FitQuestion question = read_fit_question(options, context.settings);
    const bool is_json = format_in(options) == Format::json;
    const LiveDetail detail = options.has("summary") ? LiveDetail::summary : LiveDetail::nodes;
    LiveNeeds needs{
        .jobs = JobQuery::planning, .limits = LimitQuery::of_caller, .user = other_user_in(context)};
    needs.with_gpu_memory = needs.with_telemetry = question.request.min_vram_mib.has_value();
    // JSON also tells who holds each GPU, and how long jobs wait.
    if (!is_json && !needs.with_telemetry && needs.user.empty()) {
        needs.suffices = [&](const Cluster& cluster) { return starts_now(cluster, question); };
    }
    LiveQuery live(context, needs, {.filter = question.request.filter},
                   is_json ? LiveQuery::Counts::free_gpus : LiveQuery::Counts::nothing);
    const FitAnswer answer{live.reports, find_fits(live, question, context), question,
                           context.settings.prices.currency};
    for (const auto& [name, value] : options.entries()) {
        if (name == k_script_warning) {
            live.warnings.push_back(verbatim(value));
        }
    }
    const FitVerdict verdict = answer.verdict();
    // The text has them in its body.
    for (const ClusterFit& fit : verdict == FitVerdict::unknown && format_in(options) != Format::text
                                     ? std::span(answer.fits)
                                     : std::span<const ClusterFit>()) {
        std::ranges::for_each(fit.report.doubts, [&](const Message& doubt) {
            live.warn("cannot_tell_because"_msg(doubt), *fit.report.cluster);
        });
    }
    Answer result = live.answer({[&] { return fit_text(answer, context.style); },
                                 [&] { return fit_json(answer, detail); }, [&] { return fit_csv(answer); }});
    result.is_no = verdict != FitVerdict::now;
    result.is_unknown = verdict == FitVerdict::unknown;
    result.is_worth_waiting =
        verdict == FitVerdict::later || (result.is_unknown && answer.fits.front().report.cluster->is_stale);
    return result;
}

}  // namespace

Report fit_report() {
    std::vector<Flag> flags{{"--free", Flag::on_off}};
    std::ranges::copy(fit_flags(), std::back_inserter(flags));
    std::vector<std::string_view> names;
    std::ranges::transform(flags, std::back_inserter(names), &Flag::name);
    flags.push_back({"--summary", Flag::on_off});
    return {.title = "report_fit"_msg,
            .is_live = true,
            .answers_as_user = true,
            .flags = report_flags(
                {SharedFlags::live, SharedFlags::place, SharedFlags::people, SharedFlags::billing}, flags),
            .chosen_by = names,
            .default_option = {"gpus", "1"},
            .routes = {{"free", "free"}},
            .answer = answer_fit};
}

}  // namespace gpu_report
