#include "reporter/views/pending_view.h"

#include <cmath>

#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "reporter/views/forecast_view.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// "2 a100", or "2" for any type.
Message gpus_text(const PendingJob& row) {
    const ResourceRequest& request = row.job().request;
    std::vector<std::string> parts;
    for (const GpuAmount& amount : request.gpus) {
        parts.emplace_back(trim(format_count(amount.count) + " " + amount.type));
    }
    const Message gpus = parts.empty() ? "n_shard"_msg(request.shards) : verbatim(join(parts, ", "));
    return row.tasks > 1 ? "n_times"_msg(row.tasks, gpus) : gpus;
}

Message cause_of(const PendingJob& row) {
    return row.can_start ? row.explanation : "can_never_start_as_2"_msg(row.explanation);
}

Message explanation_of(const PendingJob& row) {
    if (!row.fix.empty()) {
        return joined({cause_of(row), joined({row.fix, verbatim(row.fix_command)}, ": ")}, "; ");
    }
    if (row.can_start || row.suggestions.empty()) {
        return cause_of(row);
    }
    const auto& [change, command] = row.suggestions.back();
    return joined({cause_of(row), joined({"would_start"_msg(change), verbatim(command)}, ": ")}, "; ");
}

std::vector<Message> sentences_on(const PendingJob& row, const TimeZone& zone) {
    std::vector<Message> lines;
    // The commands stand on lines of their own, so that they can be copied.
    const auto add = [&](const Message& text, const std::string& command) {
        lines.push_back(command.empty() ? sentence(text) : "with_colon"_msg(text));
        if (!command.empty()) {
            lines.push_back(verbatim("  " + command));
        }
    };
    // A user's name keeps its case.
    const auto with_capital = [&](const Message& text) {
        return text.text().starts_with(row.job().info.user) ? text : capitalised(text);
    };
    add(with_capital(cause_of(row)), "");
    if (!row.fix.empty()) {
        add(with_capital(row.fix), row.fix_command);
    }
    if (Message start = forecast_text(row.forecast, row.cluster->time, zone); !start.empty()) {
        lines.push_back(std::move(start));
    }
    for (const auto& [change, command] : row.suggestions) {
        add("would_start_now"_msg(change), command);
    }
    return lines;
}

Message start_text(const PendingJob& row, const TimeZone& zone) {
    const auto start = row.forecast.expected();
    if (!row.can_start || !start) {
        return row.can_start ? verbatim(k_unknown) : "never_starts"_msg;
    }
    const Message moment = format_moment(*start, row.cluster->time, zone);
    return row.forecast.likely ? "roughly_at"_msg(moment) : moment;
}

std::string waited_text(const PendingJob& row) {
    const auto waited = time_waited(row.job(), row.cluster->time);
    return waited ? format_duration(*waited) : "-";
}

Fields fields_of(const PendingJob& row, const TimeZone& zone) {
    const Job& job = row.job();
    const auto iso = [&](std::optional<Time> time) { return time ? format_iso(*time, zone) : ""; };
    Fields fields;
    fields.add("cluster", row.cluster->name)
        .add("id", int64_t{row.id()})
        .add("display_id", row.display_id)
        .add_text("name", job.info.name)
        .add("user", job.info.user)
        .add_text("account", job.info.account)
        .add_text("partition", job.info.partition)
        .add_text("qos", job.info.qos);
    fields.add_text("type", row.entry.candidates->type)
        .add("gpus", job.request.gpus.empty() ? std::nullopt : std::optional(job.request.gpu_count()))
        .add("shards", job.request.shards)
        .add("nodes", job.request.nodes)
        .add("cpus", job.allocation.cpus)
        .add("memory_mib", job.allocation.memory_mib)
        .add("time_limit_seconds", job.time_limit)
        .add("tasks", row.tasks);
    fields.add_text("submit", iso(job.submit))
        .add_text("eligible", iso(job.eligible))
        .add("wait_seconds", time_waited(job, row.cluster->time))
        .add("reason", row.entry.reason->code)
        .add("explanation", explanation_of(row))
        .add("can_start", row.can_start)
        .add("jobs_ahead", row.ahead ? std::optional(row.ahead->jobs) : std::nullopt)
        .add("gpus_ahead", row.ahead ? std::optional(row.ahead->gpus) : std::nullopt);
    add_forecast(fields, row.forecast, zone).add_newest("stale", row.cluster->is_stale);
    return fields;
}

}  // namespace

std::string pending_table(const std::vector<PendingJob>& rows, bool with_cluster, const TimeZone& zone,
                          const Style& style) {
    std::vector<Column> columns{{"title_cluster"_msg},
                                {"title_job"_msg},
                                {"title_user"_msg},
                                {"title_partition"_msg, Column::shrinks, 2},
                                {"title_gpus"_msg},
                                {"title_time_limit"_msg, Column::right, 1},
                                {"title_waited"_msg, Column::right},
                                {"title_ahead"_msg, Column::right},
                                {"title_start"_msg}};
    Table table({columns.begin() + (with_cluster ? 0 : 1), columns.end()});
    for (const PendingJob& row : rows) {
        const Job& job = row.job();
        const Table::Row cells{row.cluster->name,
                               {row.display_id, ink::k_bold},
                               job.info.user,
                               job.info.partition,
                               gpus_text(row),
                               job.time_limit ? format_duration(*job.time_limit) : "-",
                               waited_text(row),
                               row.ahead ? with_commas(row.ahead->jobs) : k_unknown,
                               {start_text(row, zone), row.can_start ? "" : ink::k_red}};
        table.add({cells.begin() + (with_cluster ? 0 : 1), cells.end()});
        for (const Message& note : sentences_on(row, zone)) {
            table.add_note(note);
        }
    }
    return table.draw(style);
}

std::string pending_in_full(const PendingJob& row, const TimeZone& zone, const Style& style) {
    const Job& job = row.job();
    std::string text = style.line("job_heading"_msg(row.display_id, job.info.name), ink::k_bold);
    const auto line = [&](MessageId label, const Message& value) {
        text += labelled_line(label, value, style);
    };
    line("label_cluster"_msg, verbatim(row.cluster->name));
    line("label_user"_msg, verbatim(job.info.user));
    line("label_account"_msg, verbatim(job.info.account));
    line("label_partition"_msg, verbatim(job.info.partition));
    line("label_qos"_msg, verbatim(job.info.qos));
    line("label_state"_msg, "with_particulars"_msg(job.state, row.entry.reason->code));
    line("label_gpus"_msg, wants_gpus(job) ? gpus_text(row) : "wants_no_gpus"_msg);
    line("label_time_limit"_msg, verbatim(job.time_limit ? format_duration(*job.time_limit) : ""));
    line("label_submitted"_msg,
         job.submit ? "with_particulars"_msg(format_local(*job.submit, zone), zone.name()) : Message());
    line("label_waited"_msg, verbatim(time_waited(job, row.cluster->time) ? waited_text(row) : ""));
    line("label_ahead"_msg, !wants_gpus(job) ? Message()
                            : row.ahead ? "jobs_for_gpus"_msg(row.ahead->jobs, std::llround(row.ahead->gpus))
                                        : "unknown_as_queue_private"_msg);
    line("label_start"_msg,
         row.can_start && !row.forecast.expected() ? "start_unknown"_msg : start_text(row, zone));
    text += "\n";
    for (const Message& note : sentences_on(row, zone)) {
        text += wrap("  " + printable(note.text()), style.page_width(), "  ");
    }
    return text;
}

Json pending_json(const std::vector<PendingJob>& rows, const TimeZone& zone) {
    Json list = Json::array();
    for (const PendingJob& row : rows) {
        Json suggestions = Json::array();
        for (const auto& [change, command] : row.suggestions) {
            suggestions.add(Json::object().set("change", change).set("command", text_or_null(command)));
        }
        list.add(fields_of(row, zone)
                     .json()
                     .set("suggestions", suggestions)
                     .set("cause", cause_of(row))
                     .set("fix", text_or_null(row.fix.text()))
                     .set("fix_command", text_or_null(row.fix_command)));
    }
    return list;
}

std::string pending_csv(const std::vector<PendingJob>& rows, const TimeZone& zone) {
    const auto with_command = [&](const PendingJob& row) {
        return fields_of(row, zone).add_text("command",
                                             row.suggestions.empty() ? "" : row.suggestions.back().command);
    };
    const Cluster no_cluster;
    const Job no_job;
    const WaitReason no_reason;
    const Candidates no_candidates;
    return csv_of(rows, with_command, {&no_cluster, {&no_job, &no_reason, &no_candidates}, ""});
}

}  // namespace gpu_report
