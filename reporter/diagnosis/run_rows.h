// The runs in a batch of usage rows, each with its cause.
#pragma once

#include <memory>

#include "reporter/diagnosis/fault_hits.h"
#include "reporter/model/usage_row.h"

namespace gpu_report {

struct RunRows {
    std::span<const UsageRow> rows;  // with its measures
    Cause cause = Cause::unknown;
    Window during = {};
    double gpus = 0;  // with which it began
};

class RunRowReader {
public:
    RunRowReader(const Dictionary& dictionary, FaultHits faults, OpenRunLimits open_runs)
        : m_dictionary(dictionary),
          m_faults(std::make_shared<const FaultHits>(std::move(faults))),
          m_open_runs(open_runs) {}

    // The rows must not be summed ones. Valid until the next call.
    std::span<const RunRows> read(std::span<const UsageRow> rows);

private:
    bool met_fault(const UsageRow& row);

    const Dictionary& m_dictionary;
    std::shared_ptr<const FaultHits> m_faults;
    OpenRunLimits m_open_runs;
    std::vector<std::optional<std::vector<Window>>> m_times_of_faults;  // by node
    std::vector<RunRows> m_runs;
};

}  // namespace gpu_report
