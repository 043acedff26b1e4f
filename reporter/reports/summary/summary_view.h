#pragma once

#include "reporter/render/sheet.h"
#include "reporter/reports/summary/summary.h"
#include "spank/base/json.h"

namespace gpu_report {

// The document is read without the command that made it, so it tells the warnings itself.
Sheet summary_sheet(const Summary& summary, const TimeZone& zone, Time now, const Warnings& warnings);
Json summary_json(const Summary& summary, const TimeZone& zone);
// Its members or departments.
std::string summary_csv(const Summary& summary);

}  // namespace gpu_report
