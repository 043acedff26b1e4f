#include "reporter/accounting/usage/usage.h"

#include <algorithm>
#include <utility>

#include "reporter/accounting/bills/budgets.h"
#include "reporter/accounting/totals/tally.h"
#include "reporter/accounting/usage/capacity.h"
#include "reporter/accounting/usage/group_order.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

constexpr size_t k_wasteful_jobs = 25;
// Each can take a call to the shared directory.
constexpr size_t k_most_runs_sought = 50;

bool uses_more(const UsageGroup& a, const UsageGroup& b) {
    return std::tie(b.usage.gpu_seconds, b.usage.cpu_seconds, a.values) <
           std::tie(a.usage.gpu_seconds, a.usage.cpu_seconds, b.values);
}

std::optional<double> cost_of_all(const std::vector<UsageGroup>& groups) {
    Cents cents = 0;
    for (const UsageGroup& group : groups) {
        if (!group.usage.cost) {
            return std::nullopt;
        }
        cents += std::llround(*group.usage.cost * 100);
    }
    return money_number(cents);
}

void arrange_rows(UsageReport& report, Warnings& warnings) {
    const UsageRequest& request = report.request;
    if (std::ranges::count(request.keys, UsageKey::gpu) > 0 &&
        std::ranges::any_of(report.rows, [](const UsageGroup& row) { return !row.index; })) {
        warnings.push_back("some_jobs_have_no_gpu"_msg);
    }
    if (request.top || request.of_waste) {
        std::ranges::sort(report.rows, uses_more);
        if (request.of_waste) {
            std::ranges::stable_sort(report.rows, std::greater{},
                                     [](const UsageGroup& row) { return row.usage.idle_hours(); });
        }
        report.rows_left_out =
            report.rows.size() - std::min(report.rows.size(), request.top.value_or(SIZE_MAX));
        report.rows.resize(report.rows.size() - report.rows_left_out);
    } else {
        sort_groups(report.rows, request.keys);
    }
    attach_budgets(report.rows, request.keys, report.budgets);
}

// What one pass over the history adds up.
class Sums {
public:
    Sums(const UsageRequest& request, const JobOrder& order, const UsageContext& context, History& history)
        : m_request(request),
          m_context(context),
          m_slicer(request.filter, request.window, context, history.dictionary()),
          m_rows(tally_by(request.keys, history.dictionary(), request.with_peaks)),
          m_ranks(request.top.value_or(SIZE_MAX)),
          m_largest(m_ranks) {
        const Dictionary& dictionary = history.dictionary();
        if (has_capacity(request.keys) && !context.scope.nodes_of) {
            m_capacity.emplace(history, request.keys, request.filter, request.window, context);
        }
        // The one row of one user is the total.
        if (request.keys != std::vector{UsageKey::user} || request.filter.users.size() != 1) {
            m_total.emplace(std::vector<UsageKey>{}, request.window, context, dictionary,
                            rows_have_all_lines() ? Tally::nothing : Tally::costs);
        }
        if (request.with_breakdown) {
            m_by_type.emplace(tally_by({UsageKey::type}, dictionary, request.with_peaks));
            m_by_day.emplace(tally_by({UsageKey::day}, dictionary, request.with_peaks));
        }
        if (request.with_jobs && !request.of_waste && order.key != JobOrder::Key::name &&
            request.filter.job_names.empty()) {
            m_ranker.emplace(order, context, dictionary);
            // The index knows the largest run of each block, but not which of them pass a filter on more than
            // users.
            UsageFilter others = request.filter;
            others.users.clear();
            m_ranks_apart = order.run_size() && request.top.value_or(SIZE_MAX) <= k_most_runs_sought &&
                            !others.picks_jobs() && others.clusters.empty() && others.types.empty() &&
                            others.nodes.empty();
        }
    }

    Sums scan(History& history) {
        // A rank must come out to the last digit as it does from the run's records.
        const bool needs_each_gpu =
            std::ranges::count(m_request.keys, UsageKey::gpu) > 0 ||
            (m_ranker && m_request.job_order && m_request.job_order->key == JobOrder::Key::idle);
        RowSelection selection =
            m_slicer.selection(needs_each_gpu ? MeasureRows::of_each_gpu : MeasureRows::joined);
        if (m_ranks_apart) {
            RowSelection largest = m_slicer.selection(MeasureRows::none);
            largest.largest_runs = {m_request.top.value(), m_request.job_order.value().run_size().value()};
            Slicer slicer = m_slicer;
            RunRanker ranker = m_ranker.value();
            history.scan(largest, [&](const RowBatch& rows) {
                ranker.rank_runs(rows, slicer.slice(rows), m_largest);
            });
        }
        if ((!m_request.with_jobs || m_ranks_apart) && m_request.filter.nodes.empty() &&
            m_request.filter.job_names.empty() && !m_capacity && !m_request.with_peaks &&
            !by_place(m_request.keys)) {
            std::vector<Time> cuts = m_rows.cuts();
            std::ranges::copy(m_by_day ? m_by_day->cuts() : std::vector<Time>{}, std::back_inserter(cuts));
            std::ranges::copy(m_slicer.cuts(), std::back_inserter(cuts));
            cuts = distinct(std::move(cuts));
            selection.sums_between = m_request.of_waste ? std::vector<Time>{} : cuts;
            m_slicer.combine_within(m_context.prices.prices.empty() ? cuts : std::vector<Time>{});
        }
        m_slicer.find_named_runs(history);
        Sums all = history.add_up(selection, *this);
        all.m_known_from = history.first_start().value_or(k_max_time);
        all.m_coverage = all.m_slicer.coverage(history);
        return all;
    }

    void add(const RowBatch& rows) {
        const auto slices = m_slicer.slice(rows);
        m_rows.add(slices);
        for (std::optional<Tally>* tally : {&m_total, &m_by_type, &m_by_day}) {
            if (*tally) {
                (*tally)->add(slices);
            }
        }
        if (m_capacity) {
            m_capacity->add(slices);
        }
        if (m_ranks_apart) {
            for_each_sliced_run(rows, slices, [&](const RowBatch& run, std::span<const Slice> of_run) {
                m_runs += run.front().has(UsageRow::measure) ? 0 : of_run.front().jobs;
            });
        } else if (m_ranker) {
            m_ranker->rank_runs(rows, slices, m_ranks);
        } else if (m_request.with_jobs || m_request.of_waste) {
            note_jobs(slices);
        }
    }

    void take(Sums other) {
        m_slicer.take(other.m_slicer);
        m_rows.take(std::move(other.m_rows));
        for (const auto tally : {&Sums::m_total, &Sums::m_by_type, &Sums::m_by_day}) {
            if (this->*tally) {
                (this->*tally).value().take(std::move((other.*tally).value()));
            }
        }
        if (m_capacity && other.m_capacity) {
            m_capacity->take(std::move(*other.m_capacity));
        }
        m_ranks.take(std::move(other.m_ranks));
        m_runs += other.m_runs;
        m_jobs.insert(m_jobs.end(), other.m_jobs.begin(), other.m_jobs.end());
    }

    void fill(UsageReport& report, Warnings& warnings) {
        add_warnings(report.coverage = m_coverage, m_context.zone, warnings);
        m_context.check_size(m_rows.groups_in_use(), ItemKind::row);
        report.rows = known_groups(m_rows);
        report.total = m_total               ? m_total->take_total()
                       : report.rows.empty() ? Usage{}
                                             : report.rows.front().usage;
        if (m_total && rows_have_all_lines()) {
            report.total.cost = cost_of_all(report.rows);
        }
        m_rows.set_total_peaks(report.total);
        if (m_by_type && m_by_day) {
            report.by_type = m_by_type->groups();
            sort_groups(report.by_type, {UsageKey::type});
            report.by_day = known_groups(*m_by_day);
        }
        if (m_capacity) {
            m_capacity->fill(report.rows, warnings);
        }
        report.total.certainty = m_coverage.certainty();
        for (auto* groups : {&report.rows, &report.by_type, &report.by_day}) {
            for (UsageGroup& group : *groups) {
                group.usage.certainty.gaps = gaps_of(group);
            }
        }
        m_slicer.add_warnings(by_place(m_request.keys), warnings);
        m_rows.add_warnings(warnings);
    }

    void choose_jobs(History& history, UsageReport& report) {
        RunChoice& choice = report.choice;
        if (m_ranker) {
            const size_t given = m_ranks_apart ? m_runs : m_ranks.given();
            choice.ranks = std::move(m_ranks_apart ? m_largest : m_ranks).sorted();
            choice.left_out = given - choice.ranks.size();
            return;
        }
        if (m_request.of_waste) {
            const size_t kept = std::min(m_jobs.size(), m_request.top.value_or(k_wasteful_jobs));
            std::ranges::nth_element(m_jobs, m_jobs.begin() + static_cast<ptrdiff_t>(kept), {},
                                     [](const auto& job) { return std::pair(-job.second, job.first); });
            report.idle_jobs_left_out = m_jobs.size() - kept;
            m_jobs.resize(kept);
        }
        std::vector<JobId> ids;
        std::ranges::transform(std::exchange(m_jobs, {}), std::back_inserter(ids),
                               &std::pair<JobId, double>::first);
        choose_runs(history, distinct(std::move(ids)),
                    m_request.of_waste ? SIZE_MAX : m_request.top.value_or(SIZE_MAX), choice, m_context);
    }

private:
    Tally tally_by(std::vector<UsageKey> keys, const Dictionary& dictionary, bool with_peaks) const {
        return {std::move(keys), m_request.window, m_context, dictionary,
                Tally::costs | (with_peaks ? Tally::peaks : 0U)};
    }

    // Each bucket of time has its own.
    bool rows_have_all_lines() const { return m_rows.cuts().size() == 2; }

    void note_jobs(std::span<const Slice> slices) {
        for (const Slice& slice : slices) {
            const double idle = slice.gpu_seconds * slice.value(column_of_figure(k_idle_time)).value_or(0);
            if (m_request.of_waste && idle == 0) {
                continue;
            }
            if (m_jobs.empty() || m_jobs.back().first != slice.row->job) {
                m_jobs.emplace_back(slice.row->job, 0);
            }
            m_jobs.back().second += idle;
        }
    }

    uint8_t gaps_of(const UsageGroup& group) const {
        const auto& keys = m_request.keys;
        const auto key = static_cast<size_t>(std::ranges::find(keys, UsageKey::cluster) - keys.begin());
        const bool is_of_one_cluster =
            key < keys.size() && group.values.size() == keys.size() && !m_request.with_breakdown;
        return m_coverage.gaps_in(group.window, is_of_one_cluster ? group.values[key] : std::string_view());
    }

    // Before recording began, in a gap and in the future, nothing is known; that is not the same as nothing
    // used.
    std::vector<UsageGroup> known_groups(Tally& tally) const {
        auto groups = tally.groups(m_known_from);
        std::erase_if(groups, [&](const UsageGroup& group) {
            return group.usage.jobs == 0 &&
                   (group.window.from >= m_context.open_runs.now || gaps_of(group) != 0);
        });
        return groups;
    }

    const UsageRequest& m_request;
    const UsageContext& m_context;
    Slicer m_slicer;
    Tally m_rows;
    std::optional<Tally> m_total;
    std::optional<Tally> m_by_type;
    std::optional<Tally> m_by_day;
    std::optional<RunRanker> m_ranker;
    FirstRanks m_ranks;
    // The largest runs can have a short scan of their own. All runs are then only counted, which sums will do
    // for.
    bool m_ranks_apart = false;
    FirstRanks m_largest;
    size_t m_runs = 0;
    std::vector<std::pair<JobId, double>> m_jobs;  // where no ranker will do, with their idle GPU-seconds
    std::optional<Capacity> m_capacity;
    Time m_known_from = k_max_time;
    Coverage m_coverage;
};

// One user's share must not pass for the total of an account.
void mark_partial_rows(UsageReport& report, const UsageContext& context) {
    const UsageRequest& request = report.request;
    if (context.has_all_of(request.filter.users, request.filter.accounts)) {
        return;
    }
    report.limited_to = context.scope.describe();
    const auto values_of = [&](UsageGroup& row, UsageKey key) {
        const auto place = std::ranges::find(request.keys, key) - request.keys.begin();
        return std::span(row.values)
            .subspan(static_cast<size_t>(place), place < std::ssize(request.keys) ? 1 : 0);
    };
    for (UsageGroup& row : report.rows) {
        const auto users = values_of(row, UsageKey::user);
        const auto accounts = values_of(row, UsageKey::account);
        row.is_partial =
            !context.has_all_of({users.begin(), users.end()}, {accounts.begin(), accounts.end()});
        if (row.is_partial && !accounts.empty() && !accounts.front().empty()) {
            accounts.front() =
                "account_only_of_user"_msg(accounts.front(), context.scope.user.value_or("")).text();
        }
    }
}

}  // namespace

UsageReport find_usage(History& history, UsageRequest request, const UsageContext& context,
                       Warnings& warnings) {
    if (mixes_clusters(request.keys, request.filter, history.dictionary())) {
        request.keys.insert(request.keys.begin(), UsageKey::cluster);
    }
    UsageReport report;
    report.request = std::move(request);
    report.zone = context.zone;
    report.is_priced = !context.prices.prices.empty();
    report.currency = context.prices.currency;
    const UsageRequest& asked = report.request;
    JobOrder order =
        asked.job_order.value_or(JobOrder{asked.of_waste ? JobOrder::Key::idle : JobOrder::Key::any});
    if (order.label() != nullptr) {
        history.scan(RowSelection::nothing(), [](std::span<const UsageRow>) {});
        order.texts =
            std::make_shared<const std::vector<std::string>>(history.dictionary().values_of(order.label()));
    }
    report.choice = {asked.filter, asked.window, order};
    Sums sums = Sums(asked, order, context, history).scan(history);
    // The second cluster may be one that the index does not know yet.
    if (mixes_clusters(asked.keys, asked.filter, history.dictionary())) {
        return find_usage(history, asked, context, warnings);
    }
    sums.fill(report, warnings);
    report.budgets = find_budget_use(
        history,
        [&](const Budget& budget) {
            return asked.with_budgets && concerns(budget, asked.keys, asked.filter);
        },
        budget_time_for(asked.window, context), false, context, warnings);
    arrange_rows(report, warnings);
    mark_partial_rows(report, context);
    sums.choose_jobs(history, report);
    if (!asked.streams_jobs) {
        report.runs = list_runs(history, report.choice, context);
    }
    return report;
}

}  // namespace gpu_report
