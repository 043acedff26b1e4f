#pragma once

#include "reporter/accounting/usage/usage.h"
#include "reporter/render/style.h"
#include "spank/base/json.h"

namespace gpu_report {

// `streamed_jobs` is their table, if the report does not hold them.
std::string usage_text(const UsageReport& report, std::string streamed_jobs, const Style& style);

// These give their text a part at a time, and on any thread.
using PartSink = std::function<void(std::string_view)>;
// The object is left open, for more members.
void write_usage_json(const UsageReport& report, const PartSink& write);
// The report's jobs if it has them, else its rows.
void write_usage_csv(const UsageReport& report, const PartSink& write);

}  // namespace gpu_report
