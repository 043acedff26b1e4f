#include "reporter/model/queue_history.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace gpu_report {
namespace {

constexpr size_t k_fewest_of_a_user = 8;
constexpr size_t k_fewest_of_all = 20;
constexpr size_t k_fewest_waits = 5;
constexpr double k_most_overtaking = 10;

constexpr ptrdiff_t k_last_waits = 20;
// The longest pause within a batch, and how many of its latest jobs tell of its next ones.
constexpr double k_batch_gap = 15 * k_minute;
constexpr double k_batch_memory = 50;
// What is known of more jobs counts as so many jobs of a user, or of a batch.
constexpr double k_weight_of_others = 1;
constexpr double k_weight_of_habit = 1;

using Runs = std::span<const PastRun>;
using Observations = std::vector<Distribution::Observation>;

// By cluster.
std::map<NameId, std::vector<PastRun>> past_runs(History& history, Time now) {
    std::map<NameId, std::vector<PastRun>> runs;
    const Window window{now - k_queue_history_length, now + 1};
    history.scan({.window = window, .measures = MeasureRows::none}, [&](const RowBatch& rows) {
        const Dictionary& dictionary = history.dictionary();
        for_each_run(rows, [&](std::span<const UsageRow> run) {
            const UsageRow& row = run.front();
            const Labels& labels = dictionary.labels()[row.labels];
            if (row.start >= window.from && row.has(UsageRow::of_gpu_job)) {
                runs[labels.cluster].push_back(
                    {labels.user, labels.type, gpus_in(run), row.start,
                     OpenRunLimits{now}.end_of(row.ending(), row.start, row.end) - row.start,
                     row.ending() == Ending::recorded, rows.columns.value(k_wait_column, row),
                     rows.columns.value(k_time_limit_column, row)});
            }
        });
    });
    return runs;
}

// The share of a real limit says nothing of a job that has none.
Seconds any_limit_like(Seconds limit) {
    return limit < k_no_real_limit ? 0 : limit;
}

// For each run, the GPU time that started on its type while it waited, over the part of that which was in the
// queue before it.
std::map<NameId, std::vector<double>> overtaking_factors(std::vector<PastRun> runs) {
    constexpr ptrdiff_t k_fewest_starts = 3;
    constexpr ptrdiff_t k_starts_sampled = 64;
    std::erase_if(runs, [](const PastRun& run) { return !run.wait; });
    const auto order = [](const PastRun& run) { return std::pair(run.type, static_cast<double>(run.start)); };
    std::ranges::sort(runs, {}, order);
    std::map<NameId, std::vector<double>> factors;
    const ptrdiff_t run_step = std::ssize(runs) / 8000 + 1;
    for (ptrdiff_t place = 0; place < std::ssize(runs); place += run_step) {
        const auto run = runs.begin() + place;
        const auto first =
            std::ranges::upper_bound(runs.begin(), run, std::pair(run->type, run->eligible()), {}, order);
        double all = 0;
        double earlier = 0;
        for (ptrdiff_t i = 0; i < run - first; i += (run - first) / k_starts_sampled + 1) {
            const double time = first[i].gpus * static_cast<double>(first[i].length);
            all += time;
            earlier += first[i].eligible() <= run->eligible() ? time : 0;
        }
        if (run - first >= k_fewest_starts && all > 0) {
            const double factor = all / std::max(earlier, all / k_most_overtaking);
            factors[run->user].push_back(factor);
            factors[0].push_back(factor);
        }
    }
    return factors;
}

void add_waits(const std::vector<PastRun>& runs, const Dictionary& dictionary, QueueHistory& history) {
    std::map<std::pair<NameId, int64_t>, std::vector<double>> waits;
    for (const PastRun& run : runs) {
        if (run.wait && run.gpus > 0) {
            waits[{run.type, 0}].push_back(*run.wait);
            waits[{run.type, size_class_of(run.gpus)}].push_back(*run.wait);
        }
    }
    for (auto& [key, seconds] : waits) {
        if (seconds.size() >= (key.second == 0 ? k_fewest_waits : k_fewest_of_all)) {
            const Distribution last = Distribution::of(
                {seconds.end() - std::min(std::ssize(seconds), k_last_waits), seconds.end()});
            history.waits.push_back({dictionary.name(key.first), key.second,
                                     Distribution::of(std::move(seconds)), std::llround(last.at(0.5))});
        }
    }
}

Seconds limit_of(const PastRun& run) {
    return static_cast<Seconds>(std::min<double>(run.limit.value_or(k_no_real_limit), k_no_real_limit));
}

Distribution::Observation share_used(const PastRun& run, double weight) {
    return {std::min(static_cast<double>(run.length) / static_cast<double>(limit_of(run)), 1.0), weight,
            run.has_ended};
}

// The runs are in order of user, limit and time.
std::vector<Runs> batches_in(Runs runs) {
    std::vector<Runs> batches;
    for (auto first = runs.begin(); first != runs.end();) {
        auto end = std::adjacent_find(first, runs.end(), [](const PastRun& a, const PastRun& b) {
            return a.user != b.user || limit_of(a) != limit_of(b) ||
                   b.eligible() - a.eligible() > k_batch_gap;
        });
        end += end == runs.end() ? 0 : 1;
        batches.emplace_back(std::exchange(first, end), end);
    }
    return batches;
}

QueueHistory::Batch batch_of(Runs runs, const Distribution& habit) {
    Observations all;
    habit.add_to(all, k_weight_of_habit);
    for (size_t i = 0; i < runs.size(); ++i) {
        all.push_back(
            share_used(runs[i], std::exp(-static_cast<double>(runs.size() - 1 - i) / k_batch_memory)));
    }
    return {std::llround(runs.front().eligible() - k_batch_gap),
            std::llround(runs.back().eligible() + k_batch_gap),
            std::ranges::count(runs, true, &PastRun::has_ended),
            Distribution::of_unfinished(std::move(all), 1)};
}

// A user's habit with one limit leans on their habit with all limits, or else on everyone's.
void add_time_used(std::vector<PastRun> runs, const Dictionary& dictionary, QueueHistory& history) {
    std::erase_if(runs, [](const PastRun& run) { return limit_of(run) <= 0; });
    std::ranges::stable_sort(
        runs, {}, [](const PastRun& run) { return std::tuple(run.user, limit_of(run), run.eligible()); });
    struct Habit {
        Observations shares;
        size_t ended = 0;
        std::vector<Runs> batches;
        const Distribution* known = nullptr;
    };
    std::map<std::pair<NameId, Seconds>, Habit> habits;
    for (const Runs batch : batches_in(runs)) {
        const PastRun& last = batch.back();
        const Seconds limit = limit_of(last);
        // A large batch is still only one example of what its user does. Of a huge one, a part will do.
        const size_t step = batch.size() / 64 + 1;
        const double weight = static_cast<double>(step) / std::sqrt(static_cast<double>(batch.size()));
        for (const auto& key : std::set<std::pair<NameId, Seconds>>{{last.user, limit},
                                                                    {0, limit},
                                                                    {last.user, any_limit_like(limit)},
                                                                    {0, any_limit_like(limit)}}) {
            Habit& habit = habits[key];
            habit.ended += static_cast<size_t>(std::ranges::count(batch, true, &PastRun::has_ended));
            for (size_t i = 0; i < batch.size(); i += step) {
                habit.shares.push_back(share_used(batch[i], weight));
            }
        }
        habits[{last.user, limit}].batches.push_back(batch);
    }
    history.time_used.reserve(habits.size());
    for (auto& [key, habit] : habits) {
        const auto [user, limit] = key;
        const Distribution* others = nullptr;
        for (const auto& wider :
             {std::pair(NameId{0}, any_limit_like(limit)), {0, limit}, {user, any_limit_like(limit)}}) {
            const auto found = habits.find(wider);
            others = found != habits.end() && found->second.known != nullptr ? found->second.known : others;
        }
        if (habit.ended < (user == 0 ? k_fewest_of_all : others == nullptr ? k_fewest_of_a_user : 0)) {
            continue;
        }
        if (others != nullptr) {
            others->add_to(habit.shares, k_weight_of_others);
        }
        QueueHistory::TimeUsed& entry = history.time_used.emplace_back(QueueHistory::TimeUsed{
            dictionary.name(user), limit, Distribution::of_unfinished(std::move(habit.shares), 1)});
        habit.known = &entry.shares;
        for (const Runs& batch : habit.batches) {
            if (&batch == &habit.batches.back() || !std::ranges::all_of(batch, &PastRun::has_ended)) {
                entry.batches.push_back(batch_of(batch, entry.shares));
            }
        }
    }
}

void add_overtaking(const std::vector<PastRun>& runs, const Dictionary& dictionary, QueueHistory& history) {
    for (auto& [user, factors] : overtaking_factors(runs)) {
        if (factors.size() >= (user == 0 ? k_fewest_of_all : k_fewest_of_a_user)) {
            history.overtaking.push_back({dictionary.name(user), Distribution::of(std::move(factors))});
        }
    }
}

auto key_of(const QueueHistory::TimeUsed& entry) {
    return std::pair(std::string_view(entry.user), entry.limit);
}

}  // namespace

QueueHistory::RunTime QueueHistory::run_time_of(const std::string& user, std::optional<Seconds> limit,
                                                Time eligible) const {
    using Key = std::pair<std::string_view, Seconds>;
    const Seconds own = std::min(limit.value_or(k_no_real_limit), k_no_real_limit);
    const Seconds any = any_limit_like(own);
    for (const Key& key : {Key(user, own), Key(user, any), Key("", own), Key("", any)}) {
        if (const auto found = std::ranges::lower_bound(time_used, key, {}, key_of);
            found != time_used.end() && key_of(*found) == key && !found->shares.values.empty()) {
            const auto batch = std::ranges::lower_bound(found->batches, eligible, {}, &Batch::to);
            return batch != found->batches.end() && batch->from <= eligible && !batch->shares.values.empty()
                       ? RunTime{&batch->shares, batch->ended}
                       : RunTime{&found->shares};
        }
    }
    return {};
}

const Distribution* QueueHistory::overtaking_of(const std::string& user) const {
    for (const std::string& name : {user, std::string()}) {
        if (const auto found = std::ranges::lower_bound(overtaking, name, {}, &Overtaking::user);
            found != overtaking.end() && found->user == name && !found->factors.values.empty()) {
            return &found->factors;
        }
    }
    return nullptr;
}

const QueueHistory::Waits* QueueHistory::waits_for(const std::string& type, double gpus) const {
    const auto found = std::ranges::find_if(waits, [&](const Waits& entry) {
        return entry.type == type && entry.size == size_class_of(gpus) && !entry.seconds.values.empty();
    });
    return found == waits.end() ? nullptr : &*found;
}

const Calibration* QueueHistory::calibration_for(const std::string& type) const {
    auto found = std::ranges::find(calibrations, type, &Calibration::type);
    found = found != calibrations.end() ? found : std::ranges::find(calibrations, "", &Calibration::type);
    return found != calibrations.end() ? &*found : nullptr;
}

std::optional<Seconds> QueueHistory::typical_wait(const std::string& type) const {
    const Waits* all = waits_for(type, 0);
    return all != nullptr ? std::optional(std::llround(all->seconds.at(0.5))) : std::nullopt;
}

void QueueHistory::forget_users() {
    std::erase_if(time_used, [](const TimeUsed& entry) { return !entry.user.empty(); });
    std::erase_if(overtaking, [](const Overtaking& entry) { return !entry.user.empty(); });
}

int64_t size_class_of(double gpus) {
    return gpus > 0 ? int64_t{1} << std::clamp(static_cast<int>(std::ceil(std::log2(gpus) - 1e-9)), 0, 40)
                    : 0;
}

QueueHistory queue_history_of(std::vector<PastRun> runs, const Dictionary& dictionary, bool in_full) {
    QueueHistory found;
    if (in_full) {
        std::ranges::stable_sort(runs, {}, &PastRun::start);
    }
    add_waits(runs, dictionary, found);
    if (in_full) {
        add_overtaking(runs, dictionary, found);
        add_time_used(std::move(runs), dictionary, found);
        std::ranges::sort(found.time_used, {}, key_of);
        std::ranges::sort(found.overtaking, {}, &QueueHistory::Overtaking::user);
    }
    return found;
}

std::map<std::string, QueueHistory> read_queue_histories(History& history, Time now, bool in_full) {
    std::map<std::string, QueueHistory> histories;
    for (auto& [cluster, runs] : past_runs(history, now)) {
        histories[history.dictionary().name(cluster)] =
            queue_history_of(std::move(runs), history.dictionary(), in_full);
    }
    return histories;
}

}  // namespace gpu_report
