#include "reporter/views/job_end_view.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "reporter/model/host_figures.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

std::string memory_text(std::optional<double> mib) {
    return !mib          ? k_unknown
           : *mib < 1024 ? fmt::format("{:.0f}M", *mib)
                         : fmt::format("{:.1f}G", *mib / 1024);
}

std::string_view ink_of(Cause cause) {
    return cause == Cause::completed                                                           ? "1;32"
           : cause <= Cause::running || cause == Cause::cancelled || cause == Cause::preempted ? ink::k_bold
                                                                                               : "1;31";
}

// The options are not broken, so that they can be copied.
std::string next_time_text(const JobVerdict::NextTime& next, const Style& style) {
    if (next.options.empty()) {
        return labelled_line("label_next_time"_msg, next.reason, style);
    }
    return labelled_line("label_next_time"_msg,
                         next.is_checked ? next.reason : "not_checked_with_slurm"_msg(next.reason), style) +
           "    " + style.paint(printable(next.options), ink::k_cyan) + "\n";
}

std::string gauge(std::optional<double> part, const Style& style) {
    constexpr size_t k_width = 10;
    const std::string bar = part ? style.bar(std::clamp(*part, 0.0, 1.0), k_width) : "";
    return "[" + bar + std::string(k_width - std::min(display_width(bar), k_width), ' ') + "] ";
}

std::optional<double> part_of(std::optional<double> part, std::optional<double> whole) {
    return part && whole > 0 ? std::optional(*part / whole.value()) : std::nullopt;
}

std::string rounded(std::optional<double> value, std::string_view unit) {
    return value ? fmt::format("{:.0f}{}", *value, unit) : k_unknown;
}

struct ArrayEnds {
    std::map<Cause, std::vector<uint32_t>> tasks;
    std::map<Cause, const JobVerdict*> first;
    int64_t waiting = 0;
    int64_t count = 0;
};

std::map<std::pair<std::string, JobId>, ArrayEnds> arrays_in(const std::vector<RunUsage>& runs,
                                                             const std::vector<PendingJob>& pending) {
    std::map<std::pair<std::string, JobId>, ArrayEnds> arrays;
    for (const RunUsage* entry : last_runs(runs)) {
        const JobInfo& job = entry->run.job;
        const auto waits_again = [&](const PendingJob& row) {
            return row.job().info.id == job.id && row.tasks == 1;
        };
        if (job.array && entry->verdict && std::ranges::none_of(pending, waits_again)) {
            ArrayEnds& ends = arrays[{job.cluster, job.array->parent}];
            ends.tasks[entry->verdict->end.cause].push_back(job.array->position);
            ends.first.try_emplace(entry->verdict->end.cause, &*entry->verdict);
            ++ends.count;
        }
    }
    for (const PendingJob& row : pending) {
        if (const auto ends = arrays.find({row.cluster->name, row.job().array()}); ends != arrays.end()) {
            ends->second.waiting += row.tasks;
        }
    }
    std::erase_if(arrays, [](const auto& entry) { return entry.second.count + entry.second.waiting < 2; });
    for (auto& [id, ends] : arrays) {
        std::ranges::for_each(ends.tasks, [](auto& entry) { std::ranges::sort(entry.second); });
    }
    return arrays;
}

Message summary_of(JobId id, const ArrayEnds& ends) {
    std::vector<Message> parts;
    std::vector<Message> not_ended;
    for (const auto& [cause, tasks] : ends.tasks) {
        std::vector<std::string> names;
        std::ranges::transform(tasks, std::back_inserter(names),
                               [](uint32_t task) { return std::to_string(task); });
        const Message count = "n_tasks_that"_msg(tasks.size(), cause_text(cause));
        (cause <= Cause::running ? not_ended : parts)
            .push_back(cause == Cause::completed || cause == Cause::running
                           ? count
                           : "which_tasks"_msg(count, tasks.size(), listed(names, 12)));
    }
    parts.insert(parts.end(), not_ended.begin(), not_ended.end());
    parts.push_back(ends.waiting > 0 ? "n_tasks_waiting"_msg(ends.waiting) : Message());
    return "array_summary"_msg(std::to_string(id), joined(parts, "; "));
}

}  // namespace

Message cause_text(Cause cause) {
    constexpr std::array k_texts{"cause_unknown"_msg,    "cause_running"_msg,       "cause_completed"_msg,
                                 "cause_time_limit"_msg, "cause_host_memory"_msg,   "cause_gpu_memory"_msg,
                                 "cause_gpu_fault"_msg,  "cause_node_failure"_msg,  "cause_preempted"_msg,
                                 "cause_cancelled"_msg,  "cause_launch_failed"_msg, "cause_error"_msg};
    static_assert(k_texts.size() == k_cause_names.size());
    return k_texts.at(static_cast<size_t>(cause));
}

std::string end_in_full(const JobVerdict& verdict, const Style& style) {
    std::string text = style.line(sentence(verdict.end.sentence), ink_of(verdict.end.cause));
    for (const Message& evidence : verdict.end.evidence) {
        text += labelled_line("label_evidence"_msg, evidence, style);
    }
    return text + next_time_text(verdict.next_time, style);
}

std::string host_lines(const Run& run, const Style& style) {
    const HostFigures host = host_figures_of(run);
    const StepUse steps = run.steps.value_or(StepUse{});
    std::string text;
    if (host.cpu_efficiency && host.cpus) {
        text += labelled_line(
            "label_cpu_use"_msg,
            "share_of_cpus"_msg(format_percent(host.cpu_efficiency), std::llround(*host.cpus)), style);
    }
    if (host.peak_memory_mib) {
        text += labelled_line(
            "label_host_memory"_msg,
            "peak_of_memory"_msg(memory_text(host.peak_memory_mib), memory_text(host.memory_mib)), style);
    }
    if (steps.peak_gpu_utilisation || steps.peak_gpu_memory_mib) {
        text += labelled_line("label_slurms_peaks"_msg,
                              "slurms_gpu_peaks"_msg(percent_text(steps.peak_gpu_utilisation),
                                                     memory_text(steps.peak_gpu_memory_mib)),
                              style);
    }
    return text;
}

std::string now_text(const Run& run, const JobVerdict& verdict, const Style& style) {
    if (!verdict.now) {
        return {};
    }
    Table table({{"indented"_msg("title_gpu"_msg)},
                 {"title_use_now"_msg},
                 {"title_memory_now"_msg},
                 {"title_power_now"_msg, Column::right, 1},
                 {"title_heat_now"_msg, Column::right, 2}});
    for (const auto& [node, index, read] : *verdict.now) {
        const Message heat = verbatim(rounded(read.temperature, style.unicode ? "°C" : "C"));
        table.add({"  " + node + ":" + (index ? std::to_string(*index) : k_unknown),
                   gauge(part_of(read.utilisation, 100), style) + percent_text(read.utilisation),
                   gauge(part_of(read.memory_used_mib, read.memory_total_mib), style) +
                       memory_text(read.memory_used_mib) + "/" + memory_text(read.memory_total_mib),
                   read.power_limit_watts
                       ? rounded(read.power_watts, "/") + rounded(read.power_limit_watts, "W")
                       : rounded(read.power_watts, "W"),
                   read.is_throttled == true ? Table::Cell("and_throttled"_msg(heat), ink::k_red) : heat});
    }
    const HostFigures host = host_figures_of(run);
    const std::string busy = host.busy_cpus ? fmt::format("{:.1f}", *host.busy_cpus) : k_unknown;
    table.add({"indented"_msg("row_of_cpus"_msg),
               gauge(part_of(host.busy_cpus, host.cpus), style) + busy + "/" + rounded(host.cpus, ""),
               gauge(part_of(host.used_memory_mib, host.memory_mib), style) +
                   memory_text(host.used_memory_mib) + "/" + memory_text(host.memory_mib),
               "", ""});
    return "\n" + table.draw(style);
}

void add_end_fields(Fields& fields, const Run& run, const std::optional<JobVerdict>& verdict) {
    const HostFigures host = host_figures_of(run);
    const StepUse steps = run.steps.value_or(StepUse{});
    const int signal = run.exit && run.exit->signal != 0 ? signal_behind(run) : 0;
    fields.add_newest("exit_code", run.exit ? std::optional(run.exit->code) : std::nullopt)
        .add_newest("signal", signal != 0 ? std::optional(signal) : std::nullopt)
        .add_newest("time_limit_seconds", run.time_limit)
        .add_newest("cpu_efficiency", host.cpu_efficiency)
        .add_newest("peak_host_memory_mib", host.peak_memory_mib)
        .add_newest("host_memory_mib", host.memory_mib)
        .add_newest("slurm_peak_gpu_utilisation", steps.peak_gpu_utilisation)
        .add_newest("slurm_peak_gpu_memory_mib", steps.peak_gpu_memory_mib);
    if (verdict) {
        fields.add_newest("cause", text_or_null(name_of(verdict->end.cause)))
            .add_newest("cause_inferred", verdict->end.is_inferred)
            .add_newest("next_time", text_or_null(verdict->next_time.options))
            .add_newest("next_time_checked", verdict->next_time.is_checked);
    }
}

void add_end_details(Json& job, const Run& run, const JobVerdict& verdict) {
    job.set("summary", sentence(verdict.end.sentence))
        .set("evidence", verdict.end.evidence)
        .set("next_time_reason", text_or_null(verdict.next_time.reason.text()));
    if (!verdict.now) {
        return;
    }
    Json gpus = Json::array();
    for (const auto& [node, index, read] : *verdict.now) {
        Json gpu = Json::object();
        gpu.set("node", node).set("index", index).set("utilisation", read.utilisation);
        gpu.set("memory_used_mib", read.memory_used_mib).set("memory_total_mib", read.memory_total_mib);
        gpu.set("power_watts", read.power_watts).set("temperature", read.temperature);
        gpus.add(gpu.set("throttled", read.is_throttled));
    }
    const HostFigures host = host_figures_of(run);
    Json now = Json::object();
    now.set("gpus", gpus).set("busy_cpus", host.busy_cpus).set("memory_used_mib", host.used_memory_mib);
    job.set("now", now);
}

std::vector<const RunUsage*> last_runs(const std::vector<RunUsage>& runs) {
    std::vector<const RunUsage*> last;
    std::set<std::pair<std::string, std::string>> seen;
    for (auto entry = runs.rbegin(); entry != runs.rend(); ++entry) {
        if (seen.emplace(entry->run.job.cluster, display_id(entry->run.job)).second) {
            last.push_back(&*entry);
        }
    }
    std::ranges::reverse(last);
    return last;
}

std::string arrays_text(const std::vector<RunUsage>& runs, const std::vector<PendingJob>& pending,
                        const Style& style) {
    std::string text;
    for (const auto& [id, ends] : arrays_in(runs, pending)) {
        text += style.line(sentence(summary_of(id.second, ends)), ink::k_bold);
        // What served the tasks that completed is too little for those that did not.
        for (const auto& [cause, verdict] : ends.first) {
            text += cause > Cause::completed ? next_time_text(verdict->next_time, style) : "";
        }
        text += "\n";
    }
    return text;
}

Json arrays_json(const std::vector<RunUsage>& runs, const std::vector<PendingJob>& pending) {
    Json list = Json::array();
    for (const auto& [id, ends] : arrays_in(runs, pending)) {
        Json causes = Json::array();
        for (const auto& [cause, tasks] : ends.tasks) {
            if (cause >= Cause::completed) {
                causes.add(Json::object().set("cause", name_of(cause)).set("tasks", tasks));
            }
        }
        Json array = Json::object();
        array.set("cluster", id.first)
            .set("id", id.second)
            .set("summary", sentence(summary_of(id.second, ends)));
        list.add(array.set("causes", causes).set("waiting", ends.waiting));
    }
    return list;
}

}  // namespace gpu_report
