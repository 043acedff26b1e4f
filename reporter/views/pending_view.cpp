#include "reporter/views/pending_view.h"

#include <fmt/core.h>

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
std::string gpus_text(const PendingJob& row) {
    const ResourceRequest& request = row.job().request;
    std::vector<std::string> parts;
    for (const GpuAmount& amount : request.gpus) {
        parts.emplace_back(trim(format_count(amount.count) + " " + amount.type));
    }
    return (row.tasks > 1 ? with_commas(row.tasks) + " x " : "") +
           (parts.empty() ? counted(request.shards, "shard") : join(parts, ", "));
}

std::string explanation_of(const PendingJob& row) {
    return (row.can_start ? "" : "it can never start as it is: ") + row.explanation +
           (!row.fix.empty()                           ? "; " + row.fix
            : row.can_start || row.suggestions.empty() ? ""
                                                       : "; it would start " + row.suggestions.back().change +
                                                             ": " + row.suggestions.back().command);
}

// The commands stand on lines of their own, so that they can be copied.
std::vector<std::string> sentences_on(const PendingJob& row, const TimeZone& zone) {
    const auto capitalised = [&](const std::string& text) {
        return text.starts_with(row.job().info.user) ? text : to_upper(text.substr(0, 1)) + text.substr(1);
    };
    std::vector<std::string> lines{
        capitalised((row.can_start ? "" : "it can never start as it is: ") + row.explanation) + "."};
    if (const size_t command = row.fix.find(": scontrol"); command != std::string::npos) {
        lines.insert(lines.end(),
                     {capitalised(row.fix.substr(0, command + 1)), "  " + row.fix.substr(command + 2)});
    } else if (!row.fix.empty()) {
        lines.push_back(capitalised(row.fix) + ".");
    }
    if (std::string start = forecast_text(row.forecast, row.cluster->time, zone); !start.empty()) {
        lines.push_back(std::move(start));
    }
    for (const auto& [change, command] : row.suggestions) {
        lines.push_back("It would start now " + change + (command.empty() ? "." : ":"));
        if (!command.empty()) {
            lines.push_back("  " + command);
        }
    }
    return lines;
}

std::string start_text(const PendingJob& row, const TimeZone& zone) {
    const auto start = row.forecast.expected();
    return !row.can_start ? "never"
           : !start       ? k_unknown
                          : (row.forecast.likely ? "~" : "") + format_moment(*start, row.cluster->time, zone);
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
    return add_forecast(fields, row.forecast, zone);
}

}  // namespace

std::string pending_table(const std::vector<PendingJob>& rows, bool with_cluster, const TimeZone& zone,
                          const Style& style) {
    std::vector<Column> columns{{"CLUSTER"},
                                {"JOB"},
                                {"USER"},
                                {"PARTITION", Column::shrinks, 2},
                                {"GPUS"},
                                {"TIME", Column::right, 1},
                                {"WAITED", Column::right},
                                {"AHEAD", Column::right},
                                {"START"}};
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
        for (const std::string& sentence : sentences_on(row, zone)) {
            table.add_note(sentence);
        }
    }
    return table.draw(style);
}

std::string pending_in_full(const PendingJob& row, const TimeZone& zone, const Style& style) {
    const Job& job = row.job();
    std::string text =
        style.line(printable(fmt::format("Job {} {}", row.display_id, job.info.name)), ink::k_bold);
    const auto line = [&](const char* label, const std::string& value) {
        text += labelled_line(label, value, style);
    };
    line("Cluster", row.cluster->name);
    line("User", job.info.user);
    line("Account", job.info.account);
    line("Partition", job.info.partition);
    line("QOS", job.info.qos);
    line("State", job.state + " (" + row.entry.reason->code + ")");
    line("GPUs", wants_gpus(job) ? gpus_text(row) : "none");
    line("Time limit", job.time_limit ? format_duration(*job.time_limit) : "");
    line("Submitted", job.submit ? fmt::format("{} ({})", format_local(*job.submit, zone), zone.name()) : "");
    line("Waited", time_waited(job, row.cluster->time) ? waited_text(row) : "");
    line("Ahead", !wants_gpus(job) ? ""
                  : row.ahead      ? counted(row.ahead->jobs, "job") + ", for " +
                                    counted(std::llround(row.ahead->gpus), "GPU")
                              : "unknown, because the queue is private");
    line("Start", row.can_start && !row.forecast.expected() ? "unknown" : start_text(row, zone));
    text += "\n";
    for (const std::string& sentence : sentences_on(row, zone)) {
        text += wrap("  " + printable(sentence), style.page_width(), "  ");
    }
    return text;
}

Json pending_json(const std::vector<PendingJob>& rows, const TimeZone& zone) {
    Json list = Json::array();
    for (const PendingJob& row : rows) {
        Json suggestions = Json::array();
        for (const auto& [change, command] : row.suggestions) {
            suggestions.add(
                std::move(Json::object().set("change", change).set("command", Json::text_or_null(command))));
        }
        list.add(fields_of(row, zone).json().set("suggestions", std::move(suggestions)).packed());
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
    std::string text = with_command({&no_cluster, {&no_job, &no_reason, &no_candidates}, ""}).csv_header();
    for (const PendingJob& row : rows) {
        text += with_command(row).csv_row();
    }
    return text;
}

}  // namespace gpu_report
