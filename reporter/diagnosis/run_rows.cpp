#include "reporter/diagnosis/run_rows.h"

namespace gpu_report {

bool RunRowReader::met_fault(const UsageRow& row) {
    std::optional<std::vector<Window>>& times = m_times_of_faults[row.node];
    if (!row.has(UsageRow::of_gpu_job) ||
        std::ranges::none_of(times ? *times : times.emplace(m_faults->times_on(m_dictionary.name(row.node))),
                             [&](Window time) { return time.overlaps(row.start, row.end); })) {
        return false;
    }
    const auto holds = [&](int index) -> std::optional<bool> {
        const int bit = index - row.first_index();
        return bit >= 0 && bit < UsageRow::k_indices_a_row &&
               (row.index_bits >> static_cast<unsigned>(bit) & 1U) != 0;
    };
    return std::ranges::any_of(m_faults->on(m_dictionary.name(m_dictionary.labels()[row.labels].cluster),
                                            m_dictionary.name(row.node), {row.start, row.end}, holds),
                               &FaultHit::can_have_killed);
}

std::span<const RunRows> RunRowReader::read(std::span<const UsageRow> rows) {
    m_runs.clear();
    m_times_of_faults.resize(m_dictionary.names().size());
    for (const UsageRow& row : rows) {
        if (m_runs.empty() || row.has(UsageRow::first_of_run)) {
            m_runs.push_back({{&row, 0}, row.cause(), {row.start, row.start}});
        }
        RunRows& run = m_runs.back();
        run.rows = {run.rows.data(), run.rows.size() + 1};
        if (row.has(UsageRow::measure)) {
            continue;
        }
        run.during.to = std::max(run.during.to, m_open_runs.end_of(row.ending(), row.start, row.end));
        run.gpus += row.start == run.during.from ? row.gpus : 0;
        if (m_open_runs.has_lost_end(row.ending(), row.end)) {
            run.cause = Cause::unknown;
        } else if (can_be_of_a_fault(run.cause) && met_fault(row)) {
            run.cause = Cause::gpu_fault;
        }
    }
    return m_runs;
}

}  // namespace gpu_report
