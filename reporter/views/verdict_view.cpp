#include "reporter/views/verdict_view.h"

#include <array>
#include <cmath>

#include "reporter/diagnosis/job_end.h"
#include "reporter/diagnosis/use_over_time.h"
#include "reporter/render/table.h"

namespace gpu_report {
namespace {

std::string plot_of(const StepValues& percents, const Style& style) {
    constexpr std::array k_blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    constexpr std::string_view k_plain = "_.:-=+*#";
    std::string line;
    for (const std::optional<double>& percent : percents) {
        const auto level = static_cast<size_t>(std::lround(std::min(percent.value_or(0), 100.0) * 7 / 100));
        line += !percent ? "?" : style.unicode ? k_blocks.at(level) : k_plain.substr(level, 1);
    }
    return line;
}

// Each figure in its own unit.
Json curves_json(const UseOverTime& use) {
    Json gpus = Json::array();
    for (const auto& [place, curves] : use.gpus) {
        Json gpu = Json::object();
        gpu.set("node", place.first).set("index", place.second);
        for (size_t i = 0; i < k_curves.size(); ++i) {
            StepValues values = curves.at(i);
            for (std::optional<double>& value : values) {
                value =
                    value ? std::optional(std::round(*value) / as_percent(k_curves.at(i), 1)) : std::nullopt;
            }
            gpu.set(k_figures.at(k_curves.at(i)).name, values.empty() ? Json(nullptr) : Json(values));
        }
        gpus.add(gpu);
    }
    return gpus;
}

}  // namespace

std::map<DevicePlace, std::string> gpu_plots(const Run& run, const Style& style) {
    std::map<DevicePlace, std::string> plots;
    for (const auto& [place, curves] : use_over_time(run, 16).gpus) {
        if (!curves.front().empty()) {
            plots[place] = plot_of(curves.front(), style);
        }
    }
    return plots.size() > 1 ? plots : decltype(plots){};
}

std::string verdict_text(const Run& run, const JobVerdict& verdict, const Style& style) {
    const UseOverTime use = use_over_time(run, 40);
    const std::string line = plot_of(use.utilisation, style);
    std::string text = labelled_line(
        "label_over_time"_msg,
        line.empty() ? Message() : "plot_with_step"_msg(line, format_duration(use.step)), style);
    for (const JobVerdict::Remark& finding : verdict.findings) {
        text += labelled_line("label_finding"_msg, tells_of_end(finding) ? Message() : finding.text, style);
    }
    // Of a job that died, "none" would read as if all were well.
    if (line.empty() || verdict.end.cause > Cause::completed) {
        return text;
    }
    return text + labelled_line("label_findings"_msg,
                                !verdict.findings.empty() ? MessageId()
                                : verdict.has_enough_data ? "no_findings"_msg
                                                          : "too_little_measured"_msg,
                                style);
}

void add_verdict(Json& job, const Run& run, const JobVerdict& verdict, const TimeZone& zone) {
    Json findings = Json::array();
    for (const auto& [kind, text] : verdict.findings) {
        findings.add(Json::object().set("kind", kind).set("text", text));
    }
    const UseOverTime use = use_over_time(run, 96);
    Json plot = Json::object();
    plot.set("start", format_iso(use.start, zone))
        .set("step_seconds", use.step)
        .set("utilisation", use.utilisation)
        .set("gpus", curves_json(use));
    job.set("findings",
            verdict.has_enough_data || !verdict.findings.empty() ? std::move(findings) : Json(nullptr))
        .set("use_over_time", use.utilisation.empty() ? Json(nullptr) : std::move(plot));
}

}  // namespace gpu_report
