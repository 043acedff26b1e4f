// How the answers tell what the history lacks.
#pragma once

#include "reporter/model/coverage.h"
#include "reporter/reports/render/fields.h"
#include "reporter/util/error.h"

namespace gpu_report {

void add_warnings(const Coverage& coverage, const TimeZone& zone, Warnings& warnings);

Json coverage_json(const Coverage& coverage, const TimeZone& zone);

// `complete` and `doubts`, behind all that add() adds.
Fields& add_completeness(Fields& fields, Certainty certainty);

}  // namespace gpu_report
