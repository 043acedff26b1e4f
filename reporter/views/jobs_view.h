#pragma once

#include "reporter/accounting/jobs/jobs.h"
#include "reporter/render/fields.h"
#include "reporter/render/style.h"
#include "reporter/render/table.h"
#include "reporter/views/figures_view.h"

namespace gpu_report {

// A line for each run. A long list need not hold its runs, only the text that append_row() makes of each.
class RunTable {
public:
    RunTable(bool is_priced, const TimeZone& zone, MeasuredColumns measured);

    // Threads may call this together.
    void append_row(const RunUsage& entry, std::string& text) const;
    // Any number of those.
    void add(std::string_view texts);
    std::string draw(const Style& style) &&;

private:
    bool m_is_priced;
    const TimeZone& m_zone;
    MeasuredColumns m_measured;
    Table m_table;
    std::optional<std::string> m_first_user;
    bool m_is_of_one_user = true;
    bool m_lacks_indices = false;
};

std::string runs_table(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone,
                       const Style& style);
Json run_json(const RunUsage& entry, bool is_priced, const TimeZone& zone);
Json runs_json(const std::vector<RunUsage>& runs, bool is_priced, const TimeZone& zone);

// Threads may share one.
class RunCsv {
public:
    // `limited_to`, unless empty, is a last column.
    RunCsv(bool is_priced, const TimeZone& zone, const Message& limited_to = {})
        : m_is_priced(is_priced), m_zone(zone), m_limited_to(limited_to.text()) {}

    std::string header() const { return fields_of({}).csv_header(); }
    void append_row(const RunUsage& entry, std::string& text) const { fields_of(entry).append_csv_row(text); }
    std::string table(const std::vector<RunUsage>& runs) const;

private:
    Fields fields_of(const RunUsage& entry) const;

    bool m_is_priced;
    const TimeZone& m_zone;
    std::string m_limited_to;
};

// All about each run if they are few, else the table.
std::string jobs_text(const JobList& jobs, bool is_priced, const TimeZone& zone, const Style& style);
Json jobs_json(const JobList& jobs, bool is_priced, const TimeZone& zone);

// "gpu[01-02]:0-1 gpu03:2"
std::string where_text(const Run& run);

// A lower bound is marked with ">=".
std::string gpu_hours_text(const GpuTime& usage);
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
