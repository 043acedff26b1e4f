#pragma once

#include "reporter/model/usage_row.h"

namespace gpu_report {

// Rows that add up to the same as `rows`, in any report whose unit of time holds all of them. Jobs that are
// alike become one summed row at `time`, and the others are copied.
RowTable sum_rows(const RowBatch& rows, uint32_t time);

// The same rows, but a holding's measures of one time are one row, with their mean or their peak.
RowTable join_measures(const RowBatch& rows);

}  // namespace gpu_report
