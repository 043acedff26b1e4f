#include "reporter/reports/fit/fit_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/forecast_view.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

std::string_view power_of(const Node& node) {
    return node.state.booting ? "booting: " : node.state.powered_down ? "powered down: " : "";
}

std::vector<std::string> names_of(const FitLine& option,
                                  std::optional<std::string_view> power = std::nullopt) {
    std::vector<std::string> names;
    for (const Node* node : option.nodes) {
        if (!power || power == power_of(*node)) {
            names.push_back(node->name);
        }
    }
    return names;
}

std::string describe(const JobRequest& request) {
    const std::string types = request.filter.types.empty() ? "" : join(request.filter.types, " or ") + " ";
    const bool is_total = request.gpus > 0 && request.gpus_per_node == 0;
    std::vector<std::string> parts{
        request.shards() != nullptr ? counted(request.shards()->count, "shard")
        : !request.names_gpus()     ? "all GPUs"
                                : counted(is_total ? request.gpus : request.gpus_per_node, types + "GPU")};
    if (request.min_vram_mib) {
        parts.front() += " of " + format_memory(*request.min_vram_mib) + " or more";
    }
    const std::string nodes = request.max_nodes > request.min_nodes
                                  ? fmt::format("{} to {}", request.min_nodes, request.max_nodes)
                                  : std::to_string(request.min_nodes);
    const bool has_several = std::max(request.min_nodes, request.max_nodes) > 1;
    parts.front() += is_total && has_several ? " over " + nodes + " nodes" : "";
    if (request.tasks > 1 && request.tasks_per_node == 0) {
        parts.push_back(counted(request.tasks, "task") +
                        (request.cpus_per_task > 0 ? " of " + counted(request.cpus_per_task, "CPU") : ""));
    } else if (request.cpus_per_task + request.cpus_per_gpu > 0) {
        parts.push_back(
            request.cpus_per_task > 0
                ? counted(request.cpus_per_task * std::max<int64_t>(request.tasks_per_node, 1), "CPU")
                : counted(request.cpus_per_gpu, "CPU") + " a GPU");
    }
    for (const auto& [mib, unit] : {std::pair(request.memory, ""),
                                    {request.memory_per_gpu, " a GPU"},
                                    {request.memory_per_cpu, " a CPU"}}) {
        if (mib) {
            parts.push_back(mib > 0 ? format_memory(*mib) + unit : "all memory");
        }
    }
    return printable(join(parts, ", ")) +
           (has_several && !is_total ? " on each of " + nodes + " nodes" : "") +
           (request.time && request.time < k_no_real_limit ? " for " + format_duration(*request.time) : "");
}

std::string where_text(const FitLine& option) {
    std::vector<std::string> parts;
    for (const char* power : {"", "booting: ", "powered down: "}) {
        if (const auto names = names_of(option, power); !names.empty()) {
            parts.push_back(power + compress_hostlist(names));
        }
    }
    return join(parts, "; ");
}

std::string options_text(const FitAnswer& answer, std::vector<FitLine> ClusterFit::*options,
                         const Style& style) {
    const bool has_prices = std::ranges::any_of(answer.fits, [&](const ClusterFit& fit) {
        return std::ranges::any_of(fit.*options, [](const FitLine& line) { return line.price.has_value(); });
    });
    const auto without_blanks = [&](auto items) {
        items.erase(items.begin() + 5, items.begin() + (has_prices ? 5 : 6));
        items.erase(items.begin() + 1, items.begin() + (answer.live.is_of_several() ? 1 : 2));
        return items;
    };
    Table table(without_blanks(
        std::vector<Column>{{"#"},
                            {"CLUSTER"},
                            {"PARTITION"},
                            {"TYPE"},
                            {"NODES", Column::right},
                            {std::string(trim(printable(answer.currency) + " AN HOUR")), Column::right},
                            {"WHERE", Column::shrinks}}));
    std::string commands;
    int number = 0;
    for (const ClusterFit& fit : answer.fits) {
        for (const FitLine& option : fit.*options) {
            table.add(without_blanks(
                Table::Row{std::to_string(++number),
                           fit.report.cluster->name,
                           option.partition +
                               (option.reservation != nullptr ? " (" + option.reservation->name + ")" : ""),
                           option.type ? type_name(*option.type) : "any",
                           {with_commas(std::ssize(option.nodes)), ink::k_green},
                           format_amount(option.price),
                           where_text(option)}));
            commands += fmt::format("{}  {}\n", number, printable(option.command));
            for (const std::string& note : option.notes) {
                commands += wrap("   " + printable(note), style.page_width(), "   ");
            }
        }
    }
    return table.draw(style) + "\n" + commands;
}

std::vector<std::string> when_text(const ClusterFit& found, const TimeZone& zone) {
    const FitReport& fit = found.report;
    const Time now = fit.cluster->time;
    const bool has_queue = fit.ahead && fit.ahead->jobs > 0;
    return {
        !fit.earliest ? "Running jobs' time limits do not tell when there will be room."
        : *fit.earliest <= now
            ? "There should be room in a moment."
            : fmt::format("{} leave room by {} (in {}).",
                          has_queue ? "Reservations and the time limits of running and queued jobs"
                                    : "Running jobs' time limits and reservations",
                          format_local(*fit.earliest, zone).substr(0, 16),
                          format_duration(*fit.earliest - now)),
        fit.forecast.likely ? forecast_text(fit.forecast, now, zone)
                            : "A likely start is not known: the ledger has too few such jobs.",
        (fit.cluster->lacks_jobs ? "Of the jobs that you may see, pending ones" : "Pending jobs") +
            (" ask for " + counted(static_cast<int64_t>(found.pending_gpus), "GPU")) +
            (has_queue ? "; " + counted(fit.ahead.value().jobs, "job") + " would be ahead for the same GPUs."
                       : ".")};
}

// In sentences.
std::vector<std::string> why_not(const ClusterFit& found, const TimeZone& zone) {
    const FitReport& fit = found.report;
    if (fit.cluster->is_host) {
        return {fit.cluster->name + ": " + fit.reasons.front().second + "."};
    }
    std::vector<std::string> lines;
    for (const std::string& doubt : fit.doubts) {
        lines.push_back("It may start now, but " + doubt + ".");
    }
    if (!lines.empty()) {
        return lines;
    }
    if (!found.sbatch_refusal.empty()) {
        lines.push_back("sbatch says: " + found.sbatch_refusal);
    }
    for (const auto& [partition, reason] : fit.reasons) {
        lines.push_back(partition.empty() ? reason + "."
                                          : fmt::format("Partition {}: {}.", partition, reason));
    }
    if (lines.empty()) {
        return {"No partition has such GPUs."};
    }
    if (found.spread_nodes) {
        lines.push_back(
            fmt::format("It could run spread over {} nodes (-G in place of --gpus), but not now. {}",
                        *found.spread_nodes, forecast_text(found.spread_forecast, fit.cluster->time, zone)));
    } else if (fit.could_ever_fit) {
        std::ranges::move(when_text(found, zone), std::back_inserter(lines));
    } else if (found.alternatives.empty()) {
        lines.emplace_back("Waiting will not help: ask for less, or for something else.");
    }
    return lines;
}

std::string why_not_text(const ClusterFit& fit, bool several, const TimeZone& zone, const Style& style) {
    const Cluster& cluster = *fit.report.cluster;
    std::string text =
        several && !cluster.is_host ? style.paint(printable(cluster.name), ink::k_bold) + "\n" : "";
    for (const std::string& line : why_not(fit, zone)) {
        text += wrap(printable(line), style.page_width(), "  ");
    }
    return text;
}

bool is_stale(const FitAnswer& answer) {
    const auto has_stopped = [](const ClusterFit& fit) { return fit.report.cluster->is_stale; };
    return answer.fits.front().options.empty() ? std::ranges::all_of(answer.fits, has_stopped)
                                               : has_stopped(answer.fits.front());
}

std::string headline_of(const FitAnswer& answer) {
    const FitVerdict verdict = answer.verdict();
    return describe(answer.question.request) +
           (is_stale(answer)                 ? ": not known, because the cluster has stopped answering"
            : verdict == FitVerdict::unknown ? ": cannot tell whether it starts now"
            : verdict == FitVerdict::now     ? ": can start now"
                                             : ": cannot start now");
}

std::string alternatives_title(const FitAnswer& answer) {
    return answer.question.script.empty() ? "Spread over several nodes, it can start now"
                                          : "With other options, it can start now";
}

// Empty if all was checked.
std::string limits_note(const Cluster& cluster) {
    return cluster.limits || cluster.is_host
               ? ""
               : std::string("QOS and association limits were not checked") +
                     (cluster.config.has_database ? "." : ": there is no slurmdbd.");
}

std::string note_on(const Cluster& cluster, const FitQuestion& question) {
    const bool lacks_script = question.script.empty();
    std::vector<std::string> notes{
        limits_note(cluster),
        lacks_script && cluster.config.has_submit_rules
            ? "The site's job_submit rules are checked only for a script."
            : "",
        lacks_script && cluster.lacks_reservations
            ? "Reservations that Slurm hides from you are checked only for a script."
            : ""};
    std::erase(notes, "");
    return join(notes, " ");
}

Fields option_fields(const std::string& cluster, const FitLine& option) {
    Fields fields;
    fields.add("cluster", cluster)
        .add_text("partition", option.partition)
        .add_text("type", option.type.value_or(""));
    return fields.add_text("reservation", option.reservation != nullptr ? option.reservation->name : "")
        .add("needs_boot", option.needs_boot);
}

Fields& add_terms(Fields& fields, const FitLine& option) {
    return fields.add("command", option.command)
        .add("preempts", option.preempts)
        .add_text("account", option.account)
        .add_text("qos", option.qos)
        .add("can_be_preempted", option.can_be_preempted)
        .add("price_per_hour", option.price);
}

Json options_json(const std::vector<FitLine>& options, const Cluster& cluster) {
    Json list = Json::array();
    for (const FitLine& option : options) {
        Fields fields = option_fields(cluster.name, option);
        list.add(std::move(add_terms(fields, option)
                               .json()
                               .set("nodes", names_of(option))
                               .set("sbatch", option.sbatch)
                               .set("note", Json::text_or_null(join(option.notes, " ")))
                               .set("notes", option.notes)));
    }
    return list;
}

void add_fit(const ClusterFit& found, const FitAnswer& answer, Json& cluster) {
    const FitReport& fit = found.report;
    const TimeZone& zone = answer.live.zone;
    Json reasons = Json::array();
    for (const auto& [partition, reason] : fit.reasons) {
        reasons.add(
            std::move(Json::object().set("partition", Json::text_or_null(partition)).set("reason", reason)));
    }
    cluster.set("fits", found.node_names)
        .set("options", options_json(found.options, *fit.cluster))
        .set("reasons", std::move(reasons));
    cluster.set("doubts", fit.doubts).set("sbatch_refusal", Json::text_or_null(found.sbatch_refusal));
    cluster.set("earliest", fit.earliest ? Json(format_iso(*fit.earliest, zone)) : Json(nullptr))
        .set("pending_gpus", found.pending_gpus);
    cluster.set("limits_checked", limits_note(*fit.cluster).empty() && fit.doubts.empty())
        .set("alternatives", options_json(found.alternatives, *fit.cluster))
        .set("spread_nodes", found.spread_nodes)
        .set("explanation", found.options.empty() ? why_not(found, zone) : std::vector<std::string>{})
        .set("note", Json::text_or_null(note_on(*fit.cluster, answer.question)));
    Fields start;
    add_forecast(start, fit.forecast, zone)
        .add("jobs_ahead", fit.ahead ? std::optional(fit.ahead->jobs) : std::nullopt)
        .add_to(cluster);
}

}  // namespace

FitVerdict FitAnswer::verdict() const {
    const auto any = [&](const auto& test) { return std::ranges::any_of(fits, test, &ClusterFit::report); };
    return is_stale(*this)                                                 ? FitVerdict::unknown
           : !fits.front().options.empty()                                 ? FitVerdict::now
           : any([](const FitReport& fit) { return !fit.doubts.empty(); }) ? FitVerdict::unknown
           : !live.unreachable.empty() || any(&FitReport::could_ever_fit)  ? FitVerdict::later
                                                                           : FitVerdict::never;
}

std::string fit_text(const FitAnswer& answer, const Style& style) {
    const bool several = answer.live.is_of_several();
    const bool any_fits = !answer.fits.front().options.empty();
    std::string text = style.paint(headline_of(answer), ink::k_bold) + "\n\n";
    std::vector<std::string> parts;
    std::string notes = unreachable_lines(answer.live, style);
    for (const ClusterFit& fit : answer.fits) {
        const std::string prefix = several ? printable(fit.report.cluster->name) + ": " : "";
        if (!any_fits) {
            parts.push_back(why_not_text(fit, several, answer.live.zone, style));
        } else if (fit.options.empty()) {
            notes += prefix + (fit.report.doubts.empty() ? "no room\n" : "cannot tell\n");
        }
        if (const std::string note = note_on(*fit.report.cluster, answer.question); !note.empty()) {
            notes += wrap(prefix + note, style.page_width(), "  ");
        }
    }
    text += any_fits ? options_text(answer, &ClusterFit::options, style) : join(parts, "\n");
    if (!any_fits &&
        std::ranges::any_of(answer.fits, [](const ClusterFit& fit) { return !fit.alternatives.empty(); })) {
        text += "\n" + alternatives_title(answer) + ":\n\n" +
                options_text(answer, &ClusterFit::alternatives, style);
    }
    return text + (notes.empty() ? "" : "\n" + notes);
}

Json fit_json(const FitAnswer& answer, LiveDetail detail) {
    constexpr auto k_verdicts = std::to_array<const char*>({"now", "later", "never", "unknown"});
    std::vector<std::string> nodes;
    auto fit = answer.fits.begin();
    Json all = clusters_json(answer.live, detail, [&](const FreeReport& /*report*/, Json& cluster) {
        nodes.insert(nodes.end(), fit->node_names.begin(), fit->node_names.end());
        add_fit(*fit++, answer, cluster);
    });
    return std::move(all.set("fits", nodes)
                         .set("verdict", k_verdicts.at(static_cast<size_t>(answer.verdict())))
                         .set("headline", headline_of(answer)));
}

std::string fit_csv(const FitAnswer& answer) {
    const auto fields_of = [](const std::string& cluster, const FitLine& option) {
        Fields fields = option_fields(cluster, option);
        return add_terms(fields.add("nodes", compress_hostlist(names_of(option))), option);
    };
    std::string text = fields_of("", {}).csv_header();
    for (const ClusterFit& fit : answer.fits) {
        for (const FitLine& option : fit.options) {
            text += fields_of(fit.report.cluster->name, option).csv_row();
        }
    }
    return text;
}

}  // namespace gpu_report
