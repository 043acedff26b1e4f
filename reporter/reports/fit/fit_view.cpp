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

std::vector<std::string> names_of(const FitLine& option, std::optional<MessageId> power = std::nullopt) {
    std::vector<std::string> names;
    for (const Node* node : option.nodes) {
        if (!power || power == power_of(*node)) {
            names.push_back(node->name);
        }
    }
    return names;
}

Message gpus_asked_for(const JobRequest& request, bool is_total) {
    const int64_t count = is_total ? request.gpus : request.gpus_per_node;
    const std::vector<std::string>& types = request.filter.types;
    const Message gpus = request.shards() != nullptr ? "n_shard"_msg(request.shards()->count)
                         : !request.names_gpus()     ? "all_gpus"_msg
                         : types.empty()             ? "n_gpu"_msg(count)
                                                     : "n_gpu_2"_msg(count, either_of(verbatim(types)));
    return request.min_vram_mib ? "or_more"_msg(gpus, format_memory(*request.min_vram_mib)) : gpus;
}

Message cpus_asked_for(const JobRequest& request) {
    if (request.tasks > 1 && request.tasks_per_node == 0) {
        return request.cpus_per_task > 0 ? "n_tasks_of_cpus"_msg(request.tasks, request.cpus_per_task)
                                         : "n_task"_msg(request.tasks);
    }
    if (request.cpus_per_task > 0) {
        return "n_cpu"_msg(request.cpus_per_task * std::max<int64_t>(request.tasks_per_node, 1));
    }
    return request.cpus_per_gpu > 0 ? "gpu"_msg("n_cpu"_msg(request.cpus_per_gpu)) : Message();
}

Message describe(const JobRequest& request) {
    const bool is_total = request.gpus > 0 && request.gpus_per_node == 0;
    const bool has_several = std::max(request.min_nodes, request.max_nodes) > 1;
    const Message nodes = request.max_nodes > request.min_nodes
                              ? "count_range"_msg(request.min_nodes, request.max_nodes)
                              : verbatim(std::to_string(request.min_nodes));
    const Message gpus = gpus_asked_for(request, is_total);
    std::vector<Message> parts{is_total && has_several ? "over_nodes"_msg(gpus, nodes) : gpus,
                               cpus_asked_for(request)};
    if (const auto& mib = request.memory) {
        parts.push_back(mib > 0 ? verbatim(format_memory(*mib)) : "all_memory"_msg);
    }
    if (const auto& mib = request.memory_per_gpu) {
        parts.push_back(mib > 0 ? "gpu"_msg(format_memory(*mib)) : "all_memory"_msg);
    }
    if (const auto& mib = request.memory_per_cpu) {
        parts.push_back(mib > 0 ? "cpu"_msg(format_memory(*mib)) : "all_memory"_msg);
    }
    const Message size =
        has_several && !is_total ? "on_each_nodes"_msg(joined(parts, ", "), nodes) : joined(parts, ", ");
    return request.time && request.time < k_no_real_limit ? "for"_msg(size, format_duration(*request.time))
                                                          : size;
}

Message where_text(const FitLine& option) {
    std::vector<Message> parts;
    for (const MessageId power : {MessageId(), "booting"_msg, "powered_down"_msg}) {
        if (const auto names = names_of(option, power); !names.empty()) {
            parts.push_back(joined({power, verbatim(compress_hostlist(names))}, ": "));
        }
    }
    return joined(parts, "; ");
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
    Table table(without_blanks(std::vector<Column>{
        {verbatim("#")},
        {"title_cluster"_msg},
        {"title_partition"_msg},
        {"title_type"_msg},
        {"title_nodes"_msg, Column::right},
        {answer.currency.empty() ? "title_an_hour"_msg : "title_currency_an_hour"_msg(answer.currency),
         Column::right},
        {"title_where"_msg, Column::shrinks}}));
    std::string commands;
    int number = 0;
    for (const ClusterFit& fit : answer.fits) {
        for (const FitLine& option : fit.*options) {
            table.add(without_blanks(
                Table::Row{std::to_string(++number),
                           fit.report.cluster->name,
                           option.partition +
                               (option.reservation != nullptr ? " (" + option.reservation->name + ")" : ""),
                           option.type ? verbatim(type_name(*option.type)) : "any_type"_msg,
                           {with_commas(std::ssize(option.nodes)), ink::k_green},
                           format_amount(option.price),
                           where_text(option)}));
            commands += fmt::format("{}  {}\n", number, printable(option.command));
            for (const std::string& note : texts_of(option.notes)) {
                commands += wrap("   " + printable(note), style.page_width(), "   ");
            }
        }
    }
    return table.draw(style) + "\n" + commands;
}

std::vector<Message> when_text(const ClusterFit& found, const TimeZone& zone) {
    const FitReport& fit = found.report;
    const Time now = fit.cluster->time;
    const bool has_queue = fit.ahead && fit.ahead->jobs > 0;
    const auto room_by = [&](Time time) {
        const std::string when = format_local(time, zone).substr(0, 16);
        return has_queue ? "reservations_and_time_limits_running"_msg(when, format_duration(time - now))
                         : "running_jobs_time_limits_and"_msg(when, format_duration(time - now));
    };
    const auto gpus = static_cast<int64_t>(found.pending_gpus);
    return {!fit.earliest          ? "running_jobs_time_limits_do"_msg
            : *fit.earliest <= now ? "there_should_be_room_in"_msg
                                   : room_by(*fit.earliest),
            fit.forecast.likely ? forecast_text(fit.forecast, now, zone) : "likely_start_not_known"_msg,
            sentence(joined({fit.cluster->lacks_jobs ? "jobs_you_may_see_pending"_msg(gpus)
                                                     : "pending_jobs_ask_for"_msg(gpus),
                             has_queue ? "would_be_ahead_for_same"_msg(fit.ahead.value().jobs) : Message()},
                            "; "))};
}

// In sentences.
std::vector<Message> why_not(const ClusterFit& found, const TimeZone& zone) {
    const FitReport& fit = found.report;
    if (fit.cluster->is_host) {
        return {sentence(about(fit.cluster->name, fit.reasons.front().second))};
    }
    std::vector<Message> lines;
    for (const Message& doubt : fit.doubts) {
        lines.push_back("may_start_now_but"_msg(doubt));
    }
    if (!lines.empty()) {
        return lines;
    }
    if (!found.sbatch_refusal.empty()) {
        lines.push_back("sbatch_says"_msg(found.sbatch_refusal));
    }
    for (const auto& [partition, reason] : fit.reasons) {
        lines.push_back(partition.empty() ? sentence(reason) : "partition"_msg(partition, reason));
    }
    if (lines.empty()) {
        return {"no_partition_such_gpus"_msg};
    }
    if (found.spread_nodes) {
        lines.push_back("could_run_spread_over_nodes"_msg(
            *found.spread_nodes, forecast_text(found.spread_forecast, fit.cluster->time, zone)));
    } else if (fit.could_ever_fit) {
        std::ranges::move(when_text(found, zone), std::back_inserter(lines));
    } else if (found.alternatives.empty()) {
        lines.emplace_back("waiting_will_not_help"_msg);
    }
    return lines;
}

std::string why_not_text(const ClusterFit& fit, bool several, const TimeZone& zone, const Style& style) {
    const Cluster& cluster = *fit.report.cluster;
    std::string text =
        several && !cluster.is_host ? style.paint(printable(cluster.name), ink::k_bold) + "\n" : "";
    for (const std::string& line : texts_of(why_not(fit, zone))) {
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
    const MessageId outcome = is_stale(answer)                 ? "not_known_because_cluster_stopped"_msg
                              : verdict == FitVerdict::unknown ? "cannot_tell_whether_starts"_msg
                              : verdict == FitVerdict::now     ? "can_start_now"_msg
                                                               : "cannot_start_now"_msg;
    return printable(joined({describe(answer.question.request), outcome}, ": ").text());
}

Message alternatives_title(const FitAnswer& answer) {
    return answer.question.script.empty() ? "starts_if_spread"_msg : "starts_with_other_options"_msg;
}

// Empty if all was checked.
Message limits_note(const Cluster& cluster) {
    if (cluster.limits || cluster.is_host) {
        return {};
    }
    return joined({"qos_and_association_limits_were"_msg,
                   cluster.config.has_database ? Message() : "there_no_slurmdbd"_msg},
                  ": ");
}

Message note_on(const Cluster& cluster, const FitQuestion& question) {
    const bool lacks_script = question.script.empty();
    return sentence(joined(
        {limits_note(cluster),
         lacks_script && cluster.config.has_submit_rules ? "submit_rules_only_for_script"_msg : Message(),
         lacks_script && cluster.lacks_reservations ? "hidden_reservations_only_for_script"_msg : Message()},
        ". "));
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
        list.add(add_terms(fields, option)
                     .json()
                     .set("nodes", names_of(option))
                     .set("sbatch", option.sbatch)
                     .set("note", text_or_null(joined(option.notes, " ").text()))
                     .set("notes", option.notes));
    }
    return list;
}

void add_fit(const ClusterFit& found, const FitAnswer& answer, Json& cluster) {
    const FitReport& fit = found.report;
    const TimeZone& zone = answer.live.zone;
    Json reasons = Json::array();
    for (const auto& [partition, reason] : fit.reasons) {
        reasons.add(Json::object().set("partition", text_or_null(partition)).set("reason", reason));
    }
    cluster.set("fits", found.node_names)
        .set("options", options_json(found.options, *fit.cluster))
        .set("reasons", reasons);
    cluster.set("doubts", fit.doubts).set("sbatch_refusal", text_or_null(found.sbatch_refusal));
    cluster.set("earliest", fit.earliest ? Json(format_iso(*fit.earliest, zone)) : Json(nullptr))
        .set("pending_gpus", found.pending_gpus);
    cluster.set("limits_checked", limits_note(*fit.cluster).empty() && fit.doubts.empty())
        .set("alternatives", options_json(found.alternatives, *fit.cluster))
        .set("spread_nodes", found.spread_nodes)
        .set("explanation", found.options.empty() ? why_not(found, zone) : std::vector<Message>{})
        .set("note", text_or_null(note_on(*fit.cluster, answer.question).text()));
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
        const std::string name = several ? printable(fit.report.cluster->name) : "";
        if (!any_fits) {
            parts.push_back(why_not_text(fit, several, answer.live.zone, style));
        } else if (fit.options.empty()) {
            notes += about(name, fit.report.doubts.empty() ? "no_room"_msg : "cannot_tell"_msg).text() + "\n";
        }
        if (const Message note = note_on(*fit.report.cluster, answer.question); !note.empty()) {
            notes += wrap(about(name, note).text(), style.page_width(), "  ");
        }
    }
    text += any_fits ? options_text(answer, &ClusterFit::options, style) : join(parts, "\n");
    if (!any_fits &&
        std::ranges::any_of(answer.fits, [](const ClusterFit& fit) { return !fit.alternatives.empty(); })) {
        text += "\n" + alternatives_title(answer).text() + "\n\n" +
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
            fields_of(fit.report.cluster->name, option).append_csv_row(text);
        }
    }
    return text;
}

}  // namespace gpu_report
