#include "reporter/ledger/writers/deduplicate.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "reporter/ledger/merge/merge.h"
#include "reporter/ledger/merge/owners.h"
#include "reporter/ledger/writers/forgotten.h"

namespace gpu_report {
namespace {

using JobKey = std::tuple<JobId, std::string_view, int64_t>;

JobKey key_of(const Record& record) {
    const JobInfo& job = record.job;
    return {job.id, job.cluster, job.id_is_of_array ? int64_t{job.array->position} : -1};
}

Time reach_of(const SlurmView& view) {
    return view.end.value_or(view.seen.value_or(view.start));
}

bool touch(const SlurmView& a, const SlurmView& b) {
    return a.start <= reach_of(b) + k_minute && b.start <= reach_of(a) + k_minute;
}

// A file with no JobIDRaw knows a task only as 1234_7. This keeps it from being counted under both ids.
class ArrayTasks {
public:
    // The arrays' own ids are read together, since each reading goes to the shared directory.
    ArrayTasks(RecordStore& store, const std::vector<Record>& records) : m_store(store) {
        std::vector<JobId> arrays;
        for (const Record& record : records) {
            if (record.job.array && !record.job.id_is_of_array &&
                m_tasks.try_emplace({record.job.array->parent, false}).second) {
                arrays.push_back(record.job.array->parent);
            }
        }
        store.read_records(distinct(std::move(arrays)), [&](JobId id, std::vector<Record>& found) {
            add_tasks(id, found, m_tasks[{id, false}]);
        });
    }

    // `corrections` gets what moves earlier rows of the task to its raw id.
    void resolve(Record& record, std::vector<Record>& corrections) {
        JobInfo& job = record.job;
        if (!job.array || record.kind != RecordKind::run) {
            return;
        }
        const auto [first, last] =
            tasks_of(job.array->parent, job.id_is_of_array).equal_range(job.array->position);
        for (auto task = first; task != last; ++task) {
            const Record& known = task->second;
            const bool is_same_run = touch(*known.slurm, *record.slurm);
            if (known.job.cluster != job.cluster ||
                (!is_same_run && compare_owners(known.job, job) != Owners::same)) {
                continue;
            }
            if (job.id_is_of_array && !known.job.id_is_of_array) {
                job.id = known.job.id;
                job.id_is_of_array = false;
                return;
            }
            if (!job.id_is_of_array && known.job.id_is_of_array && is_same_run) {
                corrections.push_back(known);
                corrections.back().retracted = true;
                // An import is known by the time of its records, and these are to be undone with it.
                corrections.back().time = record.time;
                // Either may have been cut by `sacct --truncate`.
                if (known.slurm->start != record.slurm->start ||
                    reach_of(*known.slurm) > reach_of(*record.slurm)) {
                    Record& moved = corrections.emplace_back(known);
                    moved.time = record.time;
                    moved.job.id = job.id;
                    moved.job.id_is_of_array = false;
                }
            }
        }
    }

private:
    using Tasks = std::multimap<uint32_t, Record>;

    static void add_tasks(JobId array, std::vector<Record>& records, Tasks& tasks) {
        for (Record& record : records) {
            if (record.slurm && record.job.array && record.job.array->parent == array && !record.retracted) {
                tasks.emplace(record.job.array->position, std::move(record));
            }
        }
    }

    const Tasks& tasks_of(JobId array, bool with_raw_ids) {
        const auto [entry, is_new] = m_tasks.try_emplace({array, with_raw_ids});
        Tasks& tasks = entry->second;
        if (is_new) {
            m_store.read_records(m_store.members_of(array), [&](JobId, std::vector<Record>& records) {
                add_tasks(array, records, tasks);
            });
        }
        return tasks;
    }

    RecordStore& m_store;
    std::map<std::pair<JobId, bool>, Tasks> m_tasks;
};

// Two pieces from `sacct --truncate` can be equally long. They meet at midnight, or lie further apart than
// zones do.
bool is_piece_beside(const SlurmView& row, const Run& run, const TimeZone& zone) {
    const Time meeting = std::max(row.start, run.start.value_or(0));
    const Seconds shift = std::abs(row.start - run.start.value_or(0));
    return std::abs(std::min(reach_of(row), run.end) - meeting) <= k_minute &&
           (meeting == start_of(CalendarUnit::day, meeting, zone) || shift > 14 * k_hour);
}

// The same run, on a clock that is whole quarters of an hour away.
bool is_shifted_copy(const Record& record, const std::vector<Run>& runs, bool known_from_files,
                     const TimeZone& zone) {
    if (record.kind != RecordKind::run || record.source != RecordSource::file || !record.slurm->end) {
        return false;
    }
    const SlurmView& row = *record.slurm;
    const auto shift_from = [&](const Run& run) { return row.start - run.start.value_or(0); };
    return std::ranges::none_of(runs, [&](const Run& run) { return shift_from(run) == 0; }) &&
           std::ranges::any_of(runs, [&](const Run& run) {
               const Seconds shift = shift_from(run);
               const bool overlaps = std::abs(shift) < *row.end - row.start;
               const bool is_alike = compare_owners(run.job, record.job) == Owners::same &&
                                     row.state == run.state && run.state != "REQUEUED" &&
                                     run.state != "PREEMPTED";
               return shift % (15 * k_minute) == 0 && std::abs(shift) <= 26 * k_hour &&
                      *row.end - run.end == shift && (is_alike || overlaps) &&
                      !(known_from_files && is_piece_beside(row, run, zone));
           });
}

// A row with no user would give a forgotten person's job its name back.
void keep_forgotten(Record& record, const std::vector<Run>& runs) {
    for (const Run& run : runs) {
        if (run.job.user.starts_with(k_pseudonym_prefix) &&
            Window{run.start.value_or(run.end), run.end + 1}.overlaps(earliest_time_in(record),
                                                                      latest_time_in(record))) {
            replace_owner(record.job, run.job.user);
        }
    }
}

bool is_among(Record record, std::span<const Record> known) {
    return std::ranges::any_of(known, [&](const Record& other) {
        record.time = other.time;
        return record == other;
    });
}

// Puts those that tell something new first, and returns their number.
size_t keep_if_new(std::span<Record> records, std::vector<Record> known, const TimeZone& zone,
                   RecordCounts& counts) {
    if (known.empty() && records.size() == 1) {
        return 1;
    }
    const std::vector<Run> before = merge_records(known);
    const size_t first_new = known.size();
    const bool known_from_files =
        std::ranges::all_of(known, [](const Record& record) { return record.source == RecordSource::file; });
    for (Record& record : records) {
        keep_forgotten(record, before);
        if (is_shifted_copy(record, before, known_from_files, zone)) {
            ++counts.shifted;
        } else if (known.size() > first_new && known.back() == record) {
            ++counts.known;
        } else {
            known.push_back(std::move(record));
        }
    }
    if (first_new > 0 && merge_records(known) == before) {
        counts.known += static_cast<int64_t>(known.size() - first_new);
        if (known.size() > first_new && is_among(known.back(), std::span(known).first(first_new))) {
            counts.repeated[known.back().job.cluster].push_back(known.back().job.id);
        }
        return 0;
    }
    std::move(known.begin() + static_cast<ptrdiff_t>(first_new), known.end(), records.begin());
    return known.size() - first_new;
}

}  // namespace

std::vector<Record> deduplicate(std::vector<Record> records, RecordStore& store, const TimeZone& zone,
                                RecordCounts& counts) {
    ArrayTasks tasks(store, records);
    std::vector<Record> corrections;
    for (Record& record : records) {
        tasks.resolve(record, corrections);
    }
    std::ranges::move(corrections, std::back_inserter(records));
    if (!std::ranges::is_sorted(records, {}, key_of)) {
        std::ranges::stable_sort(records, {}, key_of);
    }

    std::vector<JobId> ids;
    std::ranges::transform(records, std::back_inserter(ids),
                           [](const Record& record) { return record.job.id; });
    auto known = store.records_by_job(std::move(ids));
    auto fresh_end = records.begin();
    std::vector<Record> with_id;
    JobId loaded = 0;
    for (auto first = records.begin(); first != records.end();) {
        const JobKey key = key_of(*first);
        const auto last =
            std::find_if(first, records.end(), [&](const Record& r) { return key_of(r) != key; });
        if (std::exchange(loaded, first->job.id) != first->job.id) {
            auto found = known.extract(loaded);
            with_id = found ? std::move(found.mapped()) : std::vector<Record>{};
            std::ranges::sort(with_id, {}, key_of);
        }
        const auto fresh =
            first + static_cast<ptrdiff_t>(keep_if_new({first, last},
                                                       {std::ranges::lower_bound(with_id, key, {}, key_of),
                                                        std::ranges::upper_bound(with_id, key, {}, key_of)},
                                                       zone, counts));
        fresh_end = fresh_end == first ? fresh : std::move(first, fresh, fresh_end);
        first = last;
    }
    records.erase(fresh_end, records.end());
    counts.added += std::ranges::count(records, false, &Record::retracted);
    return records;
}

}  // namespace gpu_report
