// The runs in a batch of usage rows, each with its cause.
#pragma once

#include <bit>
#include <memory>

#include "reporter/diagnosis/fault_hits.h"
#include "reporter/model/usage_row.h"

namespace gpu_report {

struct RunRows {
    std::span<const UsageRow> rows;  // with its measures
    Cause cause = Cause::unknown;
    Window during = {};
    double gpus = 0;  // with which it began

    // 0 for up to 1 GPU, 1 for 2, 2 for 3 to 4, and so on.
    unsigned size_class() const {
        return static_cast<unsigned>(std::bit_width(static_cast<uint32_t>(gpus - 1e-6)));
    }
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
