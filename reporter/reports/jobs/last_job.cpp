#include "reporter/reports/jobs/last_job.h"

#include "reporter/model/names.h"
#include "reporter/reports/usage_filter.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// The rows do not tell when a job was submitted, so the runs of those that started last are read.
std::vector<Run> latest_runs(History& history, const std::string& user) {
    constexpr ptrdiff_t k_candidates = 500;
    std::vector<std::pair<uint32_t, JobId>> starts;
    history.scan(
        {.wants_user = [&](const std::string& name) { return name == user; },
         .cpu_jobs_too = true,
         .measures = MeasureRows::none},
        [&](const RowBatch& rows) {
            const Dictionary& names = history.dictionary();
            for (const UsageRow& row : rows) {
                if (row.has(UsageRow::first_of_job) && names.name(names.labels()[row.labels].user) == user) {
                    starts.emplace_back(row.start, row.job);
                }
            }
        });
    const auto last = starts.begin() + std::min(std::ssize(starts), k_candidates);
    std::ranges::nth_element(starts, last, std::greater{});
    std::vector<JobId> ids;
    std::transform(starts.begin(), last, std::back_inserter(ids),
                   [](const auto& start) { return start.second; });
    std::vector<Run> runs;
    history.read_runs(distinct(std::move(ids)),
                      [&](std::vector<Run>& some) { std::ranges::move(some, std::back_inserter(runs)); });
    return runs;
}

}  // namespace

JobInfo last_job_of(const std::string& user, const PollResults& poll, const ReportContext& context) {
    const UsageFilter filter = usage_filter(context);
    std::optional<std::pair<Time, JobId>> last;
    const auto consider = [&](const JobInfo& job, Time submit, JobId array) {
        if (job.user == user && is_selected(filter.clusters, job.cluster)) {
            last = std::max(last, std::optional(std::pair(submit, array != 0 ? array
                                                                  : job.het  ? job.het->parent
                                                                             : job.id)));
        }
    };
    const auto consider_runs = [&](const std::vector<Run>& runs) {
        for (const Run& run : runs) {
            consider(run.job, run.submit.value_or(run.start.value_or(run.end)),
                     run.job.array ? run.job.array->parent : 0);
        }
    };
    for (const PollResult& polled : poll) {
        for (const Job& job : polled.cluster->jobs) {
            consider(job.info, job.submit.value_or(0), job.array());
        }
    }
    bool has_ledger = context.settings.state_dir.has_value();
    try {
        if (has_ledger) {
            context.read_history({.filter = filter, .is_total = false},
                                 [&](History& history, const UsageContext&, Warnings&) {
                                     consider_runs(latest_runs(history, user));
                                 });
        }
    } catch (const AccessError&) {
        throw;
    } catch (const std::runtime_error&) {
        has_ledger = false;
    }
    Message problem;
    try {
        if ((!has_ledger || !last) && context.ask_sacct) {
            consider_runs(context.ask_sacct({}, user));
        }
    } catch (const SourceError& error) {
        problem = error.message();
    }
    if (!last) {
        throw InputError(joined({"user_has_no_job"_msg(quote(user)), problem}, ". "));
    }
    JobInfo job;
    job.id = last->second;
    return job;
}

}  // namespace gpu_report
