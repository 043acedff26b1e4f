#include "reporter/reports/fit/fit_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/reports/render/numbers.h"
#include "reporter/reports/render/table.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

std::string_view power_of(const Node& node) {
    return node.state.booting ? "booting: " : node.state.powered_down ? "powered down: " : "";
}

std::vector<std::string> names_of(const FitOption& option,
                                  std::optional<std::string_view> power = std::nullopt) {
    std::vector<std::string> names;
    for (const Node* node : option.nodes) {
        if (!power || power == power_of(*node)) {
            names.push_back(node->name);
        }
    }
    return names;
}

std::string command_of(const FitOption& option) {
    if (!option.devices.empty()) {
        return "export " + option.devices_variable + "=" + shell_word(join(option.devices, ","));
    }
    std::vector<std::string> words;
    std::ranges::transform(option.sbatch, std::back_inserter(words), shell_word);
    return "sbatch " + join(words, " ");
}

std::string describe(const FitRequest& request) {
    const std::string types = request.filter.types.empty() ? "" : join(request.filter.types, " or ") + " ";
    std::vector<std::string> parts{counted(request.total_gpus.value_or(request.gpus), types + "GPU")};
    if (request.min_vram_mib) {
        parts.front() += " of " + format_memory(*request.min_vram_mib) + " or more";
    }
    const bool is_spread = request.total_gpus && request.nodes > 1;
    parts.front() += is_spread ? fmt::format(" over {} nodes", request.nodes) : "";
    if (request.cpus || request.cpus_per_gpu) {
        parts.push_back(counted(request.cpus.value_or(request.cpus_per_gpu.value_or(0)), "CPU") +
                        (request.cpus ? "" : " a GPU"));
    }
    for (const auto& [mib, unit] : {std::pair(request.memory_mib, ""),
                                    {request.memory_per_gpu_mib, " a GPU"},
                                    {request.memory_per_cpu_mib, " a CPU"}}) {
        if (mib) {
            parts.push_back(mib > 0 ? format_memory(*mib) + unit : "all memory");
        }
    }
    return printable(join(parts, ", ")) +
           (request.nodes > 1 && !is_spread ? fmt::format(" on each of {} nodes", request.nodes) : "") +
           (request.time ? " for " + format_duration(*request.time) : "");
}

std::string where_text(const FitOption& option) {
    std::vector<std::string> parts;
    for (const char* power : {"", "booting: ", "powered down: "}) {
        if (const auto names = names_of(option, power); !names.empty()) {
            parts.push_back(power + compress_hostlist(names));
        }
    }
    return join(parts, "; ");
}

std::vector<std::string> notes_on(const FitOption& option, const FitRequest& request, Time now) {
    std::vector<std::string> notes;
    if (const Reservation* reservation = option.reservation;
        reservation != nullptr && reservation->during.to < now + request.time.value_or(k_day)) {
        notes.push_back("The reservation ends at " + format_local(reservation->during.to, request.zone) +
                        ", and its jobs with it.");
    }
    if (option.preempts) {
        notes.emplace_back("It preempts running jobs, and starts when their grace time is over.");
    }
    if (!option.note.empty()) {
        notes.push_back(option.note);
    }
    return notes;
}

std::string options_text(const std::vector<FitReport>& fits, std::vector<FitOption> FitReport::*options,
                         bool several, const FitRequest& request, const Style& style) {
    const std::vector<Column> columns{
        {"#"}, {"CLUSTER"}, {"PARTITION"}, {"TYPE"}, {"NODES", Column::right}, {"WHERE", Column::shrinks}};
    const auto without_cluster = [&](auto items) {
        items.erase(items.begin() + 1, items.begin() + (several ? 1 : 2));
        return items;
    };
    Table table(without_cluster(columns));
    std::string commands;
    int number = 0;
    for (const FitReport& fit : fits) {
        for (const FitOption& option : fit.*options) {
            table.add(without_cluster(
                Table::Row{std::to_string(++number),
                           fit.cluster->name,
                           option.partition +
                               (option.reservation != nullptr ? " (" + option.reservation->name + ")" : ""),
                           option.type ? type_name(*option.type) : "any",
                           {with_commas(std::ssize(option.nodes)), ink::k_green},
                           where_text(option)}));
            commands += fmt::format("{}  {}\n", number, printable(command_of(option)));
            for (const std::string& note : notes_on(option, request, fit.cluster->time)) {
                commands += wrap("   " + printable(note), style.page_width(), "   ");
            }
        }
    }
    return table.draw(style) + "\n" + commands;
}

// In sentences.
std::vector<std::string> why_not(const FitReport& fit, const TimeZone& zone) {
    if (fit.cluster->is_host) {
        return {fit.cluster->name + ": " + fit.reasons.front().second + "."};
    }
    if (fit.reasons.empty()) {
        return {"No partition has such GPUs."};
    }
    std::vector<std::string> lines;
    for (const auto& [partition, reason] : fit.reasons) {
        lines.push_back(fmt::format("Partition {}: {}.", partition, reason));
    }
    const Time now = fit.cluster->time;
    if (fit.spread_nodes) {
        lines.push_back(
            fmt::format("It could run spread over {} nodes (-G in place of --gpus), but not now. {}",
                        *fit.spread_nodes, forecast_text(fit.spread_forecast, now, zone)));
    } else if (!fit.could_ever_fit && fit.alternatives.empty()) {
        lines.emplace_back("Waiting will not help: ask for less, or for something else.");
    }
    if (fit.spread_nodes || !fit.could_ever_fit) {
        return lines;
    }
    const bool has_queue = fit.ahead && fit.ahead->jobs > 0;
    lines.push_back(!fit.earliest ? "Running jobs' time limits do not tell when there will be room."
                    : *fit.earliest <= now
                        ? "There should be room in a moment."
                        : fmt::format("{} leave room by {} (in {}).",
                                      has_queue
                                          ? "Reservations and the time limits of running and queued jobs"
                                          : "Running jobs' time limits and reservations",
                                      format_local(*fit.earliest, zone).substr(0, 16),
                                      format_duration(*fit.earliest - now)));
    lines.push_back(fit.forecast.likely ? forecast_text(fit.forecast, now, zone)
                                        : "A likely start is not known: the ledger has too few such jobs.");
    lines.push_back(
        (fit.cluster->lacks_jobs ? "Of the jobs that you may see, pending ones" : "Pending jobs") +
        (" ask for " + counted(static_cast<int64_t>(fit.pending_gpus), "GPU")) +
        (has_queue ? "; " + counted(fit.ahead.value().jobs, "job") + " would be ahead for the same GPUs."
                   : "."));
    return lines;
}

std::string why_not_text(const FitReport& fit, bool several, const TimeZone& zone, const Style& style) {
    std::string text =
        several && !fit.cluster->is_host ? style.paint(printable(fit.cluster->name), ink::k_bold) + "\n" : "";
    for (const std::string& line : why_not(fit, zone)) {
        text += wrap(printable(line), style.page_width(), "  ");
    }
    return text;
}

struct FitVerdict {
    const char* kind;
    std::string headline;
};

FitVerdict verdict_of(const LiveReports& reports, const std::vector<FitReport>& fits,
                      const FitRequest& request) {
    const std::string job = describe(request);
    const auto is_stale = [](const FitReport& fit) { return fit.cluster->is_stale; };
    if (!fits.front().options.empty() ? is_stale(fits.front()) : std::ranges::all_of(fits, is_stale)) {
        return {"unknown", job + ": not known, because the cluster has stopped answering"};
    }
    if (!fits.front().options.empty()) {
        return {"now", job + ": can start now"};
    }
    const bool has_hope =
        !reports.unreachable.empty() || std::ranges::any_of(fits, &FitReport::could_ever_fit);
    return {has_hope ? "later" : "never", job + ": cannot start now"};
}

// Empty if they were checked in full.
std::string limits_note(const FitReport& fit) {
    const Cluster& cluster = *fit.cluster;
    if (!cluster.limits && !cluster.is_host) {
        return std::string("QOS and association limits were not checked") +
               (cluster.config.has_database ? "." : ": there is no slurmdbd.");
    }
    return fit.unchecked_limit.empty()
               ? ""
               : "Not checked, because its use is private or unknown: " + printable(fit.unchecked_limit) +
                     ".";
}

Fields option_fields(const std::string& cluster, const FitOption& option) {
    Fields fields;
    fields.add("cluster", cluster)
        .add_text("partition", option.partition)
        .add_text("type", option.type.value_or(""));
    return fields.add_text("reservation", option.reservation != nullptr ? option.reservation->name : "")
        .add("needs_boot", option.needs_boot);
}

Json options_json(const std::vector<FitOption>& options, const Cluster& cluster, const FitRequest& request) {
    Json list = Json::array();
    for (const FitOption& option : options) {
        list.add(std::move(option_fields(cluster.name, option)
                               .json()
                               .set("nodes", names_of(option))
                               .set("sbatch", option.sbatch)
                               .set("command", command_of(option))
                               .set("preempts", option.preempts)
                               .set("note", Json::text_or_null(option.note))
                               .set("notes", notes_on(option, request, cluster.time))));
    }
    return list;
}

void add_fit(const FitReport& fit, const FitRequest& request, Json& cluster) {
    const TimeZone& zone = request.zone;
    Json reasons = Json::array();
    for (const auto& [partition, reason] : fit.reasons) {
        reasons.add(
            std::move(Json::object().set("partition", Json::text_or_null(partition)).set("reason", reason)));
    }
    cluster.set("fits", fit.node_names())
        .set("options", options_json(fit.options, *fit.cluster, request))
        .set("reasons", std::move(reasons));
    cluster.set("earliest", fit.earliest ? Json(format_iso(*fit.earliest, zone)) : Json(nullptr))
        .set("pending_gpus", fit.pending_gpus);
    cluster.set("limits_checked", limits_note(fit).empty())
        .set("alternatives", options_json(fit.alternatives, *fit.cluster, request))
        .set("spread_nodes", fit.spread_nodes)
        .set("explanation", fit.options.empty() ? why_not(fit, zone) : std::vector<std::string>{})
        .set("note", Json::text_or_null(limits_note(fit)));
    Fields start;
    add_forecast(start, fit.forecast, zone)
        .add("jobs_ahead", fit.ahead ? std::optional(fit.ahead->jobs) : std::nullopt)
        .add_to(cluster);
}

}  // namespace

std::string fit_text(const LiveReports& reports, const std::vector<FitReport>& fits,
                     const FitRequest& request, const Style& style) {
    const bool several = reports.is_of_several();
    const bool any_fits = !fits.front().options.empty();
    std::string text = style.paint(verdict_of(reports, fits, request).headline, ink::k_bold) + "\n\n";
    std::vector<std::string> parts;
    std::string notes = unreachable_lines(reports, style);
    for (const FitReport& fit : fits) {
        const std::string prefix = several ? printable(fit.cluster->name) + ": " : "";
        if (!any_fits) {
            parts.push_back(why_not_text(fit, several, request.zone, style));
        } else if (fit.options.empty()) {
            notes += prefix + "no room\n";
        }
        if (const std::string note = limits_note(fit); !note.empty()) {
            notes += wrap(prefix + note, style.page_width(), "  ");
        }
    }
    text += any_fits ? options_text(fits, &FitReport::options, several, request, style) : join(parts, "\n");
    if (!any_fits &&
        std::ranges::any_of(fits, [](const FitReport& fit) { return !fit.alternatives.empty(); })) {
        text += "\nSpread over several nodes, it can start now:\n\n" +
                options_text(fits, &FitReport::alternatives, several, request, style);
    }
    return text + (notes.empty() ? "" : "\n" + notes);
}

Json fit_json(const LiveReports& reports, const std::vector<FitReport>& fits, const FitRequest& request,
              LiveDetail detail) {
    std::vector<std::string> nodes;
    auto fit = fits.begin();
    Json answer = clusters_json(reports, detail, [&](const FreeReport& /*report*/, Json& cluster) {
        std::ranges::move(fit->node_names(), std::back_inserter(nodes));
        add_fit(*fit++, request, cluster);
    });
    const FitVerdict verdict = verdict_of(reports, fits, request);
    return std::move(
        answer.set("fits", nodes).set("verdict", verdict.kind).set("headline", verdict.headline));
}

std::string fit_csv(const std::vector<FitReport>& fits) {
    const auto fields_of = [](const std::string& cluster, const FitOption& option) {
        return option_fields(cluster, option)
            .add("nodes", compress_hostlist(names_of(option)))
            .add("command", command_of(option))
            .add("preempts", option.preempts);
    };
    std::string text = fields_of("", {}).csv_header();
    for (const FitReport& fit : fits) {
        for (const FitOption& option : fit.options) {
            text += fields_of(fit.cluster->name, option).csv_row();
        }
    }
    return text;
}

}  // namespace gpu_report
