#include "reporter/cli/history.h"
#include "reporter/sources/slurm/sacct_row.h"
#include "reporter/support/words.h"
#include "reporter/views/jobs_view.h"

namespace gpu_report {

ExitCode run_job(Invocation& call) {
    std::vector<JobInfo> asked;
    for (const std::string& text : call.arguments.job_ids) {
        const auto job = parse_job_id(text);
        if (!job) {
            throw InputError("cannot read --job " + quote(text) +
                             "; write an id such as 1234, 1234_7 or 1234+1");
        }
        asked.push_back(*job);
    }
    UsageFilter filter = usage_filter(call);
    filter.cpu_jobs_too = true;

    JobList jobs;
    ask_history(call, filter, current_time(),
                [&](History& history, const UsageContext& context, Warnings& warnings) {
                    jobs = find_jobs(history, asked, filter, context, warnings);
                });
    const bool is_priced = !call.settings.prices.prices.empty();
    return call.answer({[&] { return jobs_text(jobs, is_priced, call.style); },
                        [&] { return jobs_json(jobs, is_priced); },
                        [&] { return runs_csv(jobs.runs, is_priced); }});
}

}  // namespace gpu_report
