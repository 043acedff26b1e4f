#include "reporter/diagnosis/failures.h"

#include <deque>
#include <utility>

#include "reporter/accounting/totals/tally.h"
#include "reporter/util/sort_by_place.h"

namespace gpu_report {
namespace {

constexpr size_t k_causes = k_cause_names.size();

// A tally for each cause.
class CauseTallies {
public:
    CauseTallies(const std::vector<UsageKey>& keys, Window window, const UsageContext& context,
                 const Dictionary& dictionary) {
        for (size_t cause = 0; cause < k_causes; ++cause) {
            m_tallies.emplace_back(keys, window, context, dictionary);
        }
    }

    void add(const std::array<std::vector<Slice>, k_causes>& slices) {
        for (size_t cause = 0; cause < k_causes; ++cause) {
            if (!slices.at(cause).empty()) {
                m_tallies[cause].add(slices.at(cause));
            }
        }
    }

    void take(CauseTallies other) {
        for (size_t cause = 0; cause < k_causes; ++cause) {
            m_tallies[cause].take(std::move(other.m_tallies[cause]));
        }
    }

    std::vector<UsageByCause> rows(const UsageContext& context) {
        std::map<std::pair<std::vector<std::string>, std::string>, UsageByCause> by_values;
        for (size_t cause = 0; cause < k_causes; ++cause) {
            context.check_size(m_tallies[cause].groups_in_use(), ItemKind::row);
            for (UsageGroup& group : m_tallies[cause].groups()) {
                UsageByCause& row = by_values[{group.values, group.node}];
                row.causes.at(cause) = group.usage;
                row.group = std::move(group);
            }
        }
        std::vector<UsageByCause> all;
        all.reserve(by_values.size());
        std::ranges::transform(by_values, std::back_inserter(all),
                               [](auto& entry) { return std::move(entry.second); });
        return all;
    }

private:
    std::deque<Tally> m_tallies;
};

void count_run(const RunRows& run, Window window, std::array<Interruptions, 32>& by_power) {
    if (run.gpus == 0) {
        return;
    }
    Interruptions& sums = by_power.at(run.size_class());
    ++sums.runs;
    sums.time +=
        std::max<Seconds>(std::min(run.during.to, window.to) - std::max(run.during.from, window.from), 0);
    const bool was_interrupted = run.cause == Cause::gpu_fault || run.cause == Cause::node_failure;
    sums.count += was_interrupted && run.during.to <= window.to ? 1 : 0;
}

// What one pass over the history adds up.
struct FailureSums {
    Window window;
    Slicer slicer;
    RunRowReader reader;
    CauseTallies total;
    std::optional<CauseTallies> rows = {};
    std::optional<SuspectSearch> search = {};
    std::array<Interruptions, 32> by_power = {};  // of two, up to which the runs have GPUs
    std::array<std::vector<Slice>, k_causes> by_cause = {};

    void add(const RowBatch& batch) {
        const std::span<const RunRows> runs = reader.read(batch);
        if (search) {
            search->add(runs);
        }
        std::ranges::for_each(by_cause, &std::vector<Slice>::clear);
        const RunRows* run = runs.data();
        const RunRows* counted = nullptr;
        for (const Slice& slice : slicer.slice(batch)) {
            while (slice.row >= run->rows.data() + run->rows.size()) {
                ++run;
            }
            if (slice.row->has(UsageRow::measure)) {
                continue;
            }
            by_cause.at(static_cast<size_t>(run->cause)).push_back(slice);
            if (std::exchange(counted, run) != run) {
                count_run(*run, window, by_power);
            }
        }
        total.add(by_cause);
        if (rows) {
            rows->add(by_cause);
        }
    }

    void take(FailureSums other) {
        slicer.take(other.slicer);
        total.take(std::move(other.total));
        if (rows && other.rows) {
            rows->take(std::move(*other.rows));
        }
        if (search && other.search) {
            search->take(*other.search);
        }
        for (size_t power = 0; power < by_power.size(); ++power) {
            by_power.at(power).runs += other.by_power.at(power).runs;
            by_power.at(power).time += other.by_power.at(power).time;
            by_power.at(power).count += other.by_power.at(power).count;
        }
    }
};

void arrange_rows(FailuresReport& report) {
    const FailuresRequest& request = report.request;
    // They come in the order of their values, in which times are left.
    if (request.top ||
        std::ranges::none_of(request.keys, [](UsageKey key) { return key >= UsageKey::day; })) {
        std::vector<double> lost;
        std::ranges::transform(report.rows, std::back_inserter(lost), &UsageByCause::lost_gpu_seconds);
        sort_by_place(report.rows, [&](size_t a, size_t b) { return lost[a] > lost[b]; });
    }
    report.rows_left_out = report.rows.size() - std::min(report.rows.size(), request.top.value_or(SIZE_MAX));
    report.rows.resize(report.rows.size() - report.rows_left_out);
}

}  // namespace

double UsageByCause::gpu_seconds() const {
    double seconds = 0;
    std::ranges::for_each(causes, [&](const GpuTime& usage) { seconds += usage.gpu_seconds; });
    return seconds;
}

double UsageByCause::lost_gpu_seconds() const {
    double seconds = 0;
    for (auto cause = static_cast<size_t>(Cause::time_limit); cause < k_causes; ++cause) {
        seconds += static_cast<Cause>(cause) == Cause::cancelled ? 0 : causes.at(cause).gpu_seconds;
    }
    return seconds;
}

std::optional<double> Interruptions::mean_hours_between() const {
    return count > 0 ? std::optional(static_cast<double>(time) / k_hour / static_cast<double>(count))
                     : std::nullopt;
}

FailuresReport find_failures(History& history, FailuresRequest request, const UsageContext& context,
                             Warnings& warnings) {
    const Dictionary& dictionary = history.dictionary();
    if (mixes_clusters(request.keys, request.filter, dictionary)) {
        request.keys.insert(request.keys.begin(), UsageKey::cluster);
    }
    FailuresReport report{std::move(request)};
    const auto& [window, filter, keys, top, with_suspects] = report.request;
    FailureSums blank{window,
                      {filter, window, context, dictionary},
                      {dictionary, {context.faults({}, warnings), context.open_runs.now}, context.open_runs},
                      {{}, window, context, dictionary}};
    blank.slicer.find_named_runs(history);
    RowSelection selection = blank.slicer.selection(MeasureRows::none);
    if (!keys.empty()) {
        blank.rows.emplace(keys, window, context, dictionary);
    }
    if (with_suspects && context.scope.is_everything()) {
        blank.search.emplace(dictionary, window);
        selection.wants_user = nullptr;
    }
    FailureSums sums = history.add_up(selection, blank);
    // The second cluster may be one that the index does not know yet.
    if (mixes_clusters(keys, filter, dictionary)) {
        return find_failures(history, report.request, context, warnings);
    }
    for (size_t power = 0; power < sums.by_power.size(); ++power) {
        if (sums.by_power.at(power).runs > 0) {
            report.by_size[int64_t{1} << power] = sums.by_power.at(power);
        }
    }
    add_warnings(report.coverage = sums.slicer.coverage(history), context.zone, warnings);
    if (auto whole = sums.total.rows(context); !whole.empty()) {
        report.total = std::move(whole.front());
    }
    report.rows = sums.rows ? sums.rows->rows(context) : std::vector<UsageByCause>{};
    arrange_rows(report);
    report.suspects = sums.search ? std::optional(sums.search->finish(history, filter)) : std::nullopt;
    report.limited_to =
        context.has_all_of(filter.users, filter.accounts) ? Message() : context.scope.describe();
    return report;
}

}  // namespace gpu_report
