#include "reporter/query/sacct_runs.h"

#include <map>

#include "reporter/ledger/merge/merge.h"
#include "reporter/slurm/sacct.h"
#include "spank/base/text.h"

namespace gpu_report {

std::vector<Run> runs_from_sacct(const std::vector<JobInfo>& jobs, const std::string& user,
                                 const std::vector<std::string>& clusters, const Settings& settings) {
    constexpr Seconds k_last_days = 7 * k_day;
    LocalSlurm slurm(settings.slurm_timeout);
    Warnings of_other_rows;
    Sacct sacct(slurm, join(clusters, ","), of_other_rows,
                jobs.empty() ? Sacct::Steps::left_out : Sacct::Steps::read);
    std::map<JobId, std::vector<Record>> by_id;
    const Time now = current_time();
    const auto take = [&](Record record) {
        if (is_placeholder(record)) {
            return;
        }
        record.time = now;
        SlurmView& view = record.slurm.value();
        view.seen = view.end ? std::nullopt : std::optional(now);
        record.job.user = settings.user_aliases.present_name(record.job.user);
        by_id[record.job.id].push_back(std::move(record));
    };
    std::vector<JobId> ids;
    std::ranges::transform(jobs, std::back_inserter(ids),
                           [](const JobInfo& job) { return job.het ? job.het->parent : job.id; });
    jobs.empty() ? sacct.read_of_user(user, now - k_last_days, take) : sacct.read_jobs(ids, take);
    std::vector<Run> runs;
    for (const auto& [id, records] : by_id) {
        std::ranges::move(merge_records(records), std::back_inserter(runs));
    }
    return runs;
}

}  // namespace gpu_report
