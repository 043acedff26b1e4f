#include "reporter/reports/idle/idle_view.h"

#include <utility>

#include <fmt/core.h>

#include <algorithm>

#include "reporter/model/run.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// "gpu01:0-1 gpu02:3"
std::string places_text(const std::vector<PlacedGpu>& gpus, bool with_cluster) {
    std::vector<std::string> parts;
    std::vector<int> indices;
    for (size_t i = 0; i < gpus.size(); ++i) {
        if (gpus[i].gpu->index) {
            indices.push_back(*gpus[i].gpu->index);
        }
        if (i + 1 == gpus.size() || gpus[i + 1].node != gpus[i].node) {
            parts.push_back(gpus[i].node->name + ":" + format_indices(std::exchange(indices, {})));
        }
    }
    return (with_cluster && !gpus.front().cluster->is_host ? gpus.front().cluster->name + " " : "") +
           join(parts, " ");
}

std::string memory_text(const std::vector<PlacedGpu>& gpus) {
    double sum = 0;
    for (const PlacedGpu& placed : gpus) {
        if (!placed.gpu->reading.memory_used_mib) {
            return k_unknown;
        }
        sum += *placed.gpu->reading.memory_used_mib;
    }
    return format_memory(static_cast<int64_t>(sum));
}

Fields gpu_fields(const PlacedGpu& placed) {
    Fields fields;
    fields.add("cluster", placed.cluster->name)
        .add("node", placed.node->name)
        .add("index", std::optional<int64_t>(placed.gpu->index));
    return add_reading(fields, placed.gpu->reading).add_last("idle_seconds", placed.idle_time);
}

Json gpus_json(const std::vector<PlacedGpu>& gpus) {
    Json list = Json::array();
    for (const PlacedGpu& placed : gpus) {
        list.add(gpu_fields(placed).json());
    }
    return list;
}

}  // namespace

std::string idle_text(const IdleReport& report, const IdleRule& rule, bool of_several, const Style& style) {
    Table jobs({{"title_user"_msg},
                {"title_job"_msg},
                {"title_name"_msg, Column::shrinks, 1},
                {"title_running"_msg, Column::right},
                {"title_idle"_msg, Column::right},
                {rule.least_time ? "title_idle_for"_msg : "title_gpu_memory"_msg, Column::right},
                {"title_where"_msg, Column::shrinks}});
    for (const auto& [job, idle, gpus] : report.jobs) {
        const Time now = idle.front().cluster->time;
        jobs.add(
            {job->info.user,
             job->label(),
             job->info.name,
             job->start ? format_duration(std::max<Seconds>(now - *job->start, 0)) : k_unknown,
             {fmt::format("{}/{}", idle.size(), gpus), ink::k_yellow},
             rule.least_time
                 ? format_duration(std::ranges::min(idle, {}, &PlacedGpu::idle_time).idle_time.value_or(0))
                 : memory_text(idle),
             places_text(idle, of_several)});
    }
    Table strays(
        {{"title_gpu"_msg}, {"title_use"_msg, Column::right}, {"title_gpu_memory"_msg, Column::right}});
    for (const PlacedGpu& placed : report.busy_without_job) {
        const auto& utilisation = placed.gpu->reading.utilisation;
        strays.add({places_text({placed}, of_several), percent_text(utilisation), memory_text({placed})});
    }
    const Message when =
        rule.least_time ? "for_or_longer"_msg(format_duration(*rule.least_time)) : "at_this_moment"_msg;
    const std::string percent = fmt::format("{}", rule.below_percent);
    const auto line = [&](const Message& message, std::string_view colour = {}) {
        return style.paint(message.text(), colour) + "\n";
    };
    std::string text = !jobs.empty()
                           ? line("held_and_idle"_msg(percent, when), ink::k_bold) + jobs.draw(style)
                       : report.is_of_some_users ? line("no_such_job_is_idle"_msg(percent, when))
                                                 : line("no_job_is_idle"_msg(percent, when));
    text += report.is_of_some_users || (strays.empty() && !report.has_read_free_gpus) ? ""
            : strays.empty() ? "\n" + line("none_busy_without_job"_msg)
                             : "\n" + line("busy_without_job"_msg, ink::k_bold) + strays.draw(style);
    return text + (report.unmeasured == 0 ? "" : "\n" + line("gpus_not_judged"_msg(report.unmeasured)));
}

Json idle_json(const IdleReport& report) {
    Json jobs = Json::array();
    for (const auto& [job, idle, gpus] : report.jobs) {
        Json item = Json::object();
        item.set("cluster", idle.front().cluster->name)
            .set("job", job->number())
            .set("display_id", job->label())
            .set("user", job->info.user);
        jobs.add(item.set("name", job->info.name).set("gpus_held", gpus).set("idle_gpus", gpus_json(idle)));
    }
    Json answer = Json::object();
    answer.set("idle_jobs", jobs).set("busy_without_job", gpus_json(report.busy_without_job));
    return std::move(answer.set("measured_gpus", report.measured).set("unmeasured_gpus", report.unmeasured));
}

std::string idle_csv(const IdleReport& report) {
    const auto fields_of = [](const PlacedGpu& placed, const Job* job) {
        return gpu_fields(placed)
            .add("finding", job != nullptr ? "idle" : "busy_without_job")
            .add_text("job", job != nullptr ? job->label() : "")
            .add_text("user", job != nullptr ? job->info.user : "");
    };
    const Cluster no_cluster;
    const Node no_node;
    const Gpu no_gpu;
    std::string text = fields_of({&no_cluster, &no_node, &no_gpu}, nullptr).csv_header();
    for (const IdleJob& entry : report.jobs) {
        for (const PlacedGpu& placed : entry.idle) {
            fields_of(placed, entry.job).append_csv_row(text);
        }
    }
    for (const PlacedGpu& placed : report.busy_without_job) {
        fields_of(placed, nullptr).append_csv_row(text);
    }
    return text;
}

}  // namespace gpu_report
