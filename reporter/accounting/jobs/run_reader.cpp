#include "reporter/accounting/jobs/run_reader.h"

#include <utility>

namespace gpu_report {

RunReader::RunReader(const UsageFilter& filter, Window window, const UsageContext& context, RowNames names)
    : m_names(filter.job_names),
      m_context(context),
      m_row_names(filter.picks_jobs() || !filter.nodes.empty() ? RowNames::all : names),
      m_slicer(filter, window, context, m_dictionary),
      m_own({}, window, context, m_dictionary, Tally::costs) {}

void RunReader::add(std::vector<Run>& runs, const std::function<bool(const JobInfo&)>& wants,
                    const Sink& sink) {
    m_table.clear();
    append_rows(runs, m_dictionary, m_table, m_row_names);
    RowBatch rows = m_table.batch();
    auto next = m_table.rows.begin();
    uint16_t begins_job = 0;
    for (Run& run : runs) {
        const auto first = next;
        next = std::find_if(first + 1, m_table.rows.end(),
                            [](const UsageRow& row) { return row.has(UsageRow::first_of_run); });
        begins_job = first->has(UsageRow::first_of_job) ? uint16_t{UsageRow::first_of_job} : begins_job;
        if ((wants && !wants(run.job)) || !is_job_name_selected(m_names, run.job.name)) {
            continue;
        }
        first->flags |= std::exchange(begins_job, 0);
        static_cast<std::span<const UsageRow>&>(rows) = {first, next};
        if (const auto slices = m_slicer.slice(rows); !slices.empty()) {
            m_own.add(slices);
            m_entry.usage = m_own.take_total();
            m_entry.has_lost_end = m_context.open_runs.has_lost_end(run.ending, run.end);
            // The source can then use their memory again.
            std::vector<Holding> spent = std::move(m_entry.run.holdings);
            m_entry.run = std::move(run);
            run.holdings = std::move(spent);  // NOLINT(bugprone-use-after-move)
            if (m_entry.has_lost_end) {
                m_entry.run.state.clear();
            }
            sink(m_entry, rows, slices);
        }
    }
}

}  // namespace gpu_report
