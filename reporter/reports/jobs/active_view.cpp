#include "reporter/reports/jobs/active_view.h"

#include <cmath>

#include "reporter/accounting/jobs/job_order.h"
#include "reporter/render/table.h"
#include "reporter/util/number_text.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {
namespace {

using Column = Table::Column;

// The mean use of its GPUs, and the most memory on one. Unknown unless all were read.
std::pair<std::optional<double>, std::optional<double>> readings_of(const RunUsage& entry) {
    const std::vector<JobVerdict::GpuNow> gpus =
        entry.verdict.value_or(JobVerdict{}).now.value_or(std::vector<JobVerdict::GpuNow>{});
    std::optional<double> use = gpus.empty() ? std::nullopt : std::optional(0.0);
    std::optional<double> memory = use;
    for (const auto& [node, index, read] : gpus) {
        use = use && read.utilisation
                  ? std::optional(*use + *read.utilisation / static_cast<double>(gpus.size()))
                  : std::nullopt;
        memory = memory && read.memory_used_mib ? std::max(memory, read.memory_used_mib) : std::nullopt;
    }
    return {use, memory};
}

}  // namespace

std::string active_text(const std::vector<RunUsage>& running, const std::vector<PendingJob>& pending,
                        Time now, const Style& style) {
    Table table({{"title_job"_msg},
                 {"title_name"_msg, Column::shrinks},
                 {"title_state"_msg},
                 {"title_time"_msg, Column::right, 1},
                 {"title_time_left"_msg, Column::right},
                 {"title_gpus"_msg, Column::right},
                 {"title_use_now"_msg, Column::right},
                 {"title_memory_now"_msg, Column::right, 2},
                 {"title_where_or_why"_msg, Column::shrinks}});
    for (const RunUsage& entry : running) {
        const Run& run = entry.run;
        const auto [use, memory] = readings_of(entry);
        const bool has_limit = run.ending == Ending::at_limit && run.time_limit < k_no_real_limit;
        table.add({display_id(run.job), run.job.name, Table::Cell(run.state, ink::k_green),
                   format_duration(std::max<Seconds>(now - run.start.value_or(now), 0)),
                   has_limit ? format_duration(std::max<Seconds>(run.end - now, 0)) : "",
                   entry.usage.certainty.has(Doubt::unknown_gpus) ? k_unknown : format_count(most_gpus(run)),
                   run.used_gpus ? percent_text(use) : "",
                   memory          ? format_memory(std::llround(*memory))
                   : run.used_gpus ? k_unknown
                                   : "",
                   where_text(run)});
    }
    int64_t waiting = 0;
    for (const PendingJob& row : pending) {
        const Job& job = row.job();
        waiting += row.tasks;
        table.add({row.display_id, job.info.name, Table::Cell(job.state, ink::k_yellow), "", "",
                   format_count(job.request.gpu_count()), "", "", row.explanation});
    }
    return table.empty() ? style.line("no_active_jobs"_msg)
                         : style.line("active_jobs"_msg(running.size(), waiting), ink::k_bold) + "\n" +
                               table.draw(style);
}

}  // namespace gpu_report
