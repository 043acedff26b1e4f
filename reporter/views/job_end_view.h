// How runs ended, and what they made of their CPUs and memory.
#pragma once

#include "reporter/accounting/jobs/jobs.h"
#include "reporter/render/fields.h"
#include "reporter/render/style.h"
#include "reporter/scheduler/pending/pending.h"

namespace gpu_report {

// "ran out of time", after a number of jobs.
Message cause_text(Cause cause);

// The sentence, its evidence, and the line for next time.
std::string end_in_full(const JobVerdict& verdict, const Style& style);
std::string host_lines(const Run& run, const Style& style);
// The readings of a running job.
std::string now_text(const Run& run, const JobVerdict& verdict, const Style& style);

// `verdict` adds the cause and the line for next time.
void add_end_fields(Fields& fields, const Run& run, const std::optional<JobVerdict>& verdict);
// What a CSV row has no room for.
void add_end_details(Json& job, const Run& run, const JobVerdict& verdict);

// The last run of each job, in their order.
std::vector<const RunUsage*> last_runs(const std::vector<RunUsage>& runs);

// For each array of which there are several tasks: "9 done; 3 ran out of GPU memory: tasks 4, 7, 11"
std::string arrays_text(const std::vector<RunUsage>& runs, const std::vector<PendingJob>& pending,
                        const Style& style);
Json arrays_json(const std::vector<RunUsage>& runs, const std::vector<PendingJob>& pending);

}  // namespace gpu_report
