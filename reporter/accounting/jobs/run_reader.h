// Works out what single runs used.
#pragma once

#include "reporter/accounting/totals/tally.h"
#include "reporter/model/job_verdict.h"

namespace gpu_report {

struct RunUsage {
    Run run;
    Usage usage;  // within the window and the filter
    std::optional<JobVerdict> verdict = {};
    bool has_lost_end = false;
};

class RunReader {
public:
    using Sink = std::function<void(RunUsage& entry, const RowBatch& rows, std::span<const Slice> slices)>;

    // Its rows have at least the names that the filter needs.
    RunReader(const UsageFilter& filter, Window window, const UsageContext& context,
              RowNames names = RowNames::all);
    RunReader(const RunReader&) = delete;
    RunReader& operator=(const RunReader&) = delete;
    ~RunReader() = default;

    // Takes the runs with one id, and gives those that pass.
    void add(std::vector<Run>& runs, const std::function<bool(const JobInfo&)>& wants, const Sink& sink);

    const Dictionary& dictionary() const { return m_dictionary; }
    const Slicer& slicer() const { return m_slicer; }

private:
    const std::vector<std::string>& m_names;
    const UsageContext& m_context;
    RowNames m_row_names;
    Dictionary m_dictionary;
    Slicer m_slicer;
    RowTable m_table;
    Tally m_own;
    RunUsage m_entry;
};

}  // namespace gpu_report
