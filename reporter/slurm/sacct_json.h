#pragma once

#include <functional>
#include <string>

#include "reporter/slurm/sacct_row.h"

namespace gpu_report {

bool begins_json(std::string_view text);

// Reads the output of `sacct --json`, of Slurm 21.08 and later. A bare list of jobs, and documents that were
// joined, will do too. A year of it is gigabytes, and RapidJSON 1.1.0 can neither be fed in pieces nor go on
// after an error. So this finds where each job ends, and RapidJSON reads one at a time.
class SacctJsonReader {
public:
    // Also gets what is wrong with the document itself, as an unreadable job.
    using Sink = std::function<void(SacctJob job, int64_t line)>;

    SacctJsonReader(std::string name, Sink sink) : m_name(std::move(name)), m_sink(std::move(sink)) {}

    // Throws InputError if a document is not sacct's.
    void feed(std::string_view piece);
    void finish();

private:
    void take(char c);
    bool lacks_starts() const;
    void end_job();
    void end_document();
    void refuse(int64_t line, Message problem);

    std::string m_name;
    Sink m_sink;
    std::string m_document;  // without its jobs and white space
    std::string m_job;
    int64_t m_line = 1;
    int64_t m_job_line = 1;
    int64_t m_depth = 0;
    int64_t m_list_depth = 0;  // 0 outside the list of jobs
    bool m_in_string = false;
    bool m_is_escaped = false;
};

}  // namespace gpu_report
