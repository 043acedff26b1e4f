#include "reporter/accounting/news.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "reporter/model/merge/merge.h"

namespace gpu_report {
namespace {

using JobKey = std::tuple<JobId, std::string_view, int64_t>;

JobKey key_of(const Record& record) {
    const JobInfo& job = record.job;
    return {job.id, job.cluster, job.id_is_of_array ? int64_t{job.array->position} : -1};
}

// A file with no JobIDRaw knows a task only as 1234_7. This keeps it from being counted under both ids.
class ArrayTasks {
public:
    explicit ArrayTasks(History& history) : m_history(history) {}

    void resolve(Record& record, std::vector<Record>& retractions) {
        JobInfo& job = record.job;
        if (!job.array || record.kind != RecordKind::run) {
            return;
        }
        const auto [first, last] =
            tasks_of(job.array->parent, job.id_is_of_array).equal_range(job.array->position);
        for (auto task = first; task != last; ++task) {
            const Record& known = task->second;
            if (known.job.cluster != job.cluster || known.job.user != job.user) {
                continue;
            }
            if (job.id_is_of_array && !known.job.id_is_of_array) {
                job.id = known.job.id;
                job.id_is_of_array = false;
                return;
            }
            if (!job.id_is_of_array && known.job.id_is_of_array &&
                known.slurm->start == record.slurm->start) {
                retractions.push_back(known);
                retractions.back().retracted = true;
            }
        }
    }

private:
    using Tasks = std::multimap<uint32_t, Record>;

    const Tasks& tasks_of(JobId array, bool with_raw_ids) {
        const auto [tasks, is_new] = m_tasks.try_emplace({array, with_raw_ids});
        if (is_new) {
            for (const JobId id : with_raw_ids ? m_history.members_of(array) : std::vector{array}) {
                for (Record& record : m_history.records_of(id)) {
                    if (record.slurm && record.job.array && record.job.array->parent == array &&
                        !record.retracted) {
                        tasks->second.emplace(record.job.array->position, std::move(record));
                    }
                }
            }
        }
        return tasks->second;
    }

    History& m_history;
    std::map<std::pair<JobId, bool>, Tasks> m_tasks;
};

// The same run, on a clock that is whole quarters of an hour away.
bool is_shifted_copy(const Record& record, const std::vector<Run>& runs) {
    if (record.kind != RecordKind::run || record.source != RecordSource::file || !record.slurm->end) {
        return false;
    }
    const auto shift_from = [&](const Run& run) { return record.slurm->start - run.start.value_or(0); };
    return std::ranges::none_of(runs, [&](const Run& run) { return shift_from(run) == 0; }) &&
           std::ranges::any_of(runs, [&](const Run& run) {
               const Seconds shift = shift_from(run);
               return run.job.user == record.job.user && shift % (15 * k_minute) == 0 &&
                      std::abs(shift) <= 26 * k_hour && *record.slurm->end - run.end == shift &&
                      record.slurm->state == run.state && run.state != "REQUEUED" && run.state != "PREEMPTED";
           });
}

void add_if_news(std::span<Record> records, std::vector<Record> known, News& news) {
    const std::vector<Run> before = merge_records(known);
    const size_t first_new = known.size();
    for (Record& record : records) {
        if (is_shifted_copy(record, before)) {
            ++news.shifted;
        } else if (known.size() > first_new && known.back() == record) {
            ++news.known;
        } else {
            known.push_back(std::move(record));
        }
    }
    if (first_new > 0 && merge_records(known) == before) {
        news.known += static_cast<int64_t>(known.size() - first_new);
    } else {
        std::move(known.begin() + static_cast<ptrdiff_t>(first_new), known.end(),
                  std::back_inserter(news.records));
    }
}

}  // namespace

News select_news(std::vector<Record> records, History& history) {
    ArrayTasks tasks(history);
    std::vector<Record> retractions;
    for (Record& record : records) {
        tasks.resolve(record, retractions);
    }
    std::ranges::move(retractions, std::back_inserter(records));
    if (!std::ranges::is_sorted(records, {}, key_of)) {
        std::ranges::stable_sort(records, {}, key_of);
    }

    News news;
    std::vector<Record> with_id;
    JobId loaded = 0;
    for (auto first = records.begin(); first != records.end();) {
        const JobKey key = key_of(*first);
        const auto last =
            std::find_if(first, records.end(), [&](const Record& r) { return key_of(r) != key; });
        if (std::exchange(loaded, first->job.id) != first->job.id) {
            with_id = history.records_of(loaded);
            std::ranges::sort(with_id, {}, key_of);
        }
        add_if_news({first, last},
                    {std::ranges::lower_bound(with_id, key, {}, key_of),
                     std::ranges::upper_bound(with_id, key, {}, key_of)},
                    news);
        first = last;
    }
    return news;
}

}  // namespace gpu_report
