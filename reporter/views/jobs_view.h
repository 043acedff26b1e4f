#pragma once

#include "reporter/accounting/jobs/jobs.h"
#include "reporter/render/fields.h"
#include "reporter/render/style.h"
#include "reporter/render/table.h"

namespace gpu_report {

// A line for each run.
std::string runs_table(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone,
                       const Style& style);
Json runs_json(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone);
// `limited_to`, unless empty, is a last column.
std::string runs_csv(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone,
                     const Message& limited_to = {}, bool with_header = true);

// All about each run if they are few, else the table.
std::string jobs_text(const JobList& jobs, bool is_priced, const TimeZone& zone, const Style& style);
Json jobs_json(const JobList& jobs, bool is_priced, const TimeZone& zone);

// "gpu[01-02]:0-1 gpu03:2"
std::string where_text(const Run& run);

// A lower bound is marked with ">=".
std::string gpu_hours_text(const Usage& usage);
std::string cpu_hours_text(const Usage& usage);
std::string cost_text(const Usage& usage);
// "12.50 GPU-hours and 100.00 CPU-hours in 3 jobs"
Message summary_text(const Usage& usage);

Fields& add_hours(Fields& fields, const Usage& usage);
Fields& add_certainty(Fields& fields, const Usage& usage);

// Empty for a run that has not ended.
std::string end_text(Time end, Ending ending, std::string (*format)(Time, const TimeZone&),
                     const TimeZone& zone);

}  // namespace gpu_report
