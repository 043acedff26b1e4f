#pragma once

#include "reporter/model/coverage.h"
#include "reporter/model/usage_row.h"

namespace gpu_report {

inline std::optional<Doubt> doubt_about_end(const UsageRow& row, const OpenRunLimits& open_runs) {
    return open_runs.has_lost_end(row.ending(), row.end) ? std::optional(Doubt::lost_end)
           : row.ending() == Ending::estimated           ? std::optional(Doubt::estimated_end)
                                                         : std::nullopt;
}

// The part of a row that lies in the window.
struct Slice {
    enum Trait : uint32_t {
        billing_unknown = 1,
        cpus_unknown = 2,
        cpus_known = 4,
        provisional = 8,
        unpriced = 16,
        measure = 32,  // it adds no time and no job, only what was measured
    };

    const UsageRow* row = nullptr;
    const RowColumns* columns = nullptr;
    uint32_t from = 0;
    uint32_t to = 0;
    uint32_t labels = 0;
    uint32_t job_serial = 0;  // the same for all of one job's slices, and never 0
    uint32_t traits = 0;
    uint32_t row_length = 0;
    uint32_t jobs = 1;  // more if it sums several; only its labels and sums are then of all of them
    double gpu_seconds = 0;
    double cpu_seconds = 0;
    double billing_seconds = 0;
    uint8_t doubts = 0;  // as in Certainty

    std::optional<double> value(size_t column) const { return columns->value(column, *row); }
    Seconds suspended() const {
        return row->has(UsageRow::was_suspended) ? static_cast<Seconds>(value(k_suspended_column).value_or(0))
                                                 : 0;
    }
    // As in slurmdbd's sums, only CPUs rest while a job is suspended.
    double billing_seconds_in(Seconds part) const {
        return value(k_billing_column).value_or(0) * static_cast<double>(part);
    }
};

}  // namespace gpu_report
