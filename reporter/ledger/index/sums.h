#pragma once

#include "reporter/model/usage_row.h"

namespace gpu_report {

// Rows that add up to the same as `rows`, in any report that cuts none of these ascending periods. Jobs that
// are alike and lie within one become a summed row at its start, and the others are copied.
RowTable sum_rows(const RowBatch& rows, std::span<const Window> periods);

// The parts of the time that lie within one month in every zone.
std::vector<Window> sure_months_in(Window time);

// The same rows, but a holding's measures of one time are one row, with their mean or their peak.
RowTable join_measures(const RowBatch& rows);

}  // namespace gpu_report
