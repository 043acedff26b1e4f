// How the answers tell their window, and what the history lacks of it.
#pragma once

#include "reporter/model/coverage.h"
#include "reporter/render/fields.h"
#include "reporter/util/error.h"

namespace gpu_report {

// "2026-11-01 00:00:00 to 2026-12-01 00:00:00 (Europe/Oslo)"
Message describe(Window window, const TimeZone& zone);

Json coverage_json(const Coverage& coverage, const TimeZone& zone);

// `complete` and `doubts`, behind all that add() adds.
Fields& add_completeness(Fields& fields, Certainty certainty);

}  // namespace gpu_report
