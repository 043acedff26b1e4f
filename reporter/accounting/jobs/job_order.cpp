#include "reporter/accounting/jobs/job_order.h"

#include <algorithm>

#include "reporter/util/display_text.h"
#include "reporter/util/radix_sort.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using SortKey = JobOrder::Key;

constexpr auto k_sort_keys =
    std::to_array<std::string_view>({"gpu-hours", "cpu-hours", "gpus", "time", "wait", "cost", "idle",
                                     "start", "end", "job", "user", "account", "state", "name"});
static_assert(k_sort_keys.size() == static_cast<size_t>(SortKey::any));

bool goes_from_largest(SortKey key) {
    return key < SortKey::start;
}

// The holdings of one phase begin together, and follow each other.
template <typename Holdings, typename Counts>
double most_at_once(const Holdings& holdings, Counts counts) {
    double most = 0;
    double sum = 0;
    Time start = -1;
    for (const auto& holding : holdings) {
        if (counts(holding)) {
            sum = (holding.start == start ? sum : 0) + holding.gpus;
            start = holding.start;
            most = std::max(most, sum);
        }
    }
    return most;
}

// Nothing if no slice has a value. Sums of thirds leave dust, which must not break a tie.
template <typename ValueOf>
std::optional<double> sum_over(std::span<const Slice> slices, ValueOf value_of) {
    if (slices.size() == 1) {
        return value_of(slices.front());
    }
    std::optional<double> sum;
    for (const Slice& slice : slices) {
        if (const std::optional<double> value = value_of(slice)) {
            sum = sum.value_or(0) + *value;
        }
    }
    return sum ? std::optional(std::round(*sum * 1e6) / 1e6) : sum;
}

const UsageRow& last_to_end(std::span<const UsageRow> rows) {
    return *std::ranges::max_element(rows, {}, [](const UsageRow& row) {
        return std::tuple(!row.has(UsageRow::measure), row.ending() != Ending::recorded, row.end);
    });
}

// A run of which only the end is known has one moment, and no known amount.
bool lacks_start(const UsageRow& first) {
    return first.has(UsageRow::amount_unknown) && first.start == first.end && !is_open(first.ending());
}

}  // namespace

JobOrder JobOrder::parse(std::string_view text) {
    const bool has_sign = text.starts_with('-') || text.starts_with('+');
    std::string name = to_lower(text.substr(has_sign ? 1 : 0));
    std::ranges::replace(name, '_', '-');
    const auto* const found = std::ranges::find(k_sort_keys, name == "id" ? "job" : name);
    if (found == k_sort_keys.end()) {
        const std::vector<std::string> choices(k_sort_keys.begin(), k_sort_keys.end());
        throw InputError(with_suggestion(
            sentence("cannot_sort_by"_msg(quote(text), listed(choices, choices.size()))), name, choices));
    }
    const auto key = static_cast<Key>(found - k_sort_keys.begin());
    return {key, has_sign && text.starts_with('-') != goes_from_largest(key)};
}

NameId Labels::*JobOrder::label() const {
    return key == Key::user      ? &Labels::user
           : key == Key::account ? &Labels::account
           : key == Key::state   ? &Labels::state
                                 : nullptr;
}

std::optional<RunSize> JobOrder::run_size() const {
    return is_reversed             ? std::nullopt
           : key == Key::gpu_hours ? std::optional(RunSize::gpu_seconds)
           : key == Key::cpu_hours ? std::optional(RunSize::cpu_seconds)
           : key == Key::wait      ? std::optional(RunSize::wait)
                                   : std::nullopt;
}

double JobOrder::place_of(std::string_view text) const {
    return text.empty()
               ? 0
               : static_cast<double>(std::upper_bound(texts->begin(), texts->end(), text) - texts->begin());
}

double JobOrder::value_in_order(std::optional<double> value) const {
    return !value                                  ? std::numeric_limits<double>::infinity()
           : goes_from_largest(key) != is_reversed ? -*value
                                                   : *value;
}

RunRanker::RunRanker(JobOrder order, const UsageContext& context, const Dictionary& dictionary)
    : m_order(std::move(order)),
      m_context(context),
      m_dictionary(dictionary),
      m_pricer(context, dictionary) {}

std::optional<double> RunRanker::cost_of(std::span<const Slice> slices) {
    double cost = 0;
    bool is_priced = true;
    for (const Slice& slice : slices) {
        if ((slice.traits & Slice::measure) == 0) {
            is_priced &= m_pricer.price(
                slice, slice.from, slice.to,
                [&](const Rates& rates, const Quantities& used) { cost += rates.cost_of(used); });
        }
    }
    return is_priced ? std::optional(std::round(cost * 1e6) / 1e6) : std::nullopt;
}

inline std::optional<double> RunRanker::value_of(const RowBatch& rows, std::span<const Slice> slices,
                                                 const std::string& name) {
    using Value = std::optional<double>;
    const UsageRow& first = rows.front();
    const OpenRunLimits& limits = m_context.open_runs;
    switch (m_order.key) {
    case SortKey::gpu_hours:
        return sum_over(slices, [](const Slice& slice) {
            return Value((slice.traits & Slice::measure) == 0 ? slice.gpu_seconds : 0);
        });
    case SortKey::cpu_hours:
        return sum_over(slices, [](const Slice& slice) {
            return (slice.traits & Slice::cpus_known) != 0 ? Value(slice.cpu_seconds) : Value();
        });
    case SortKey::idle:
        return sum_over(slices, [](const Slice& slice) {
            const Value share = slice.value(column_of_figure(k_idle_time));
            return share ? Value(*share * slice.gpu_seconds) : share;
        });
    case SortKey::gpus:
        return std::round(
            most_at_once(rows, [](const UsageRow& row) { return !row.has(UsageRow::measure); }) * 1e6);
    case SortKey::time: {
        const UsageRow& last = last_to_end(rows);
        return lacks_start(first) || limits.has_lost_end(last.ending(), last.end)
                   ? Value()
                   : static_cast<double>(limits.end_of(last.ending(), last.start, last.end) - first.start);
    }
    case SortKey::wait:
        return rows.columns.value(k_wait_column, first);
    case SortKey::cost:
        return m_context.prices.prices.empty() ? 0 : cost_of(slices);
    case SortKey::start:
        return lacks_start(first) ? Value() : first.start;
    case SortKey::end:
        return is_open(last_to_end(rows).ending()) ? Value() : last_to_end(rows).end;
    case SortKey::job:
        return first.job;
    case SortKey::name:
        return m_order.place_of(name);
    case SortKey::any:
        return 0;
    default:
        break;
    }
    if (const UsageRow& last = last_to_end(rows);
        m_order.key == SortKey::state && limits.has_lost_end(last.ending(), last.end)) {
        return 0;
    }
    m_places.resize(m_dictionary.labels().size(), -1);
    double& place = m_places[first.labels];
    return place =
               place < 0
                   ? m_order.place_of(m_dictionary.name(m_dictionary.labels()[first.labels].*m_order.label()))
                   : place;
}

RunRank RunRanker::rank_of(const RowBatch& rows, std::span<const Slice> slices, const std::string& name) {
    return {m_order.value_in_order(value_of(rows, slices, name)), rows.front().start, rows.front().job};
}

[[gnu::flatten]] void RunRanker::rank_runs(const RowBatch& rows, std::span<const Slice> slices,
                                           FirstRanks& ranks) {
    const std::string no_name;
    for_each_sliced_run(rows, slices, [&](const RowBatch& run, std::span<const Slice> of_run) {
        ranks.add(rank_of(run, of_run, no_name));
    });
}

void FirstRanks::keep(const RunRank& rank) {
    m_ranks.push_back(rank);
    if (m_ranks.size() / 2 > m_most) {
        trim();
    }
}

void FirstRanks::trim() {
    if (m_ranks.size() > m_most) {
        const auto last = m_ranks.begin() + static_cast<ptrdiff_t>(m_most);
        std::ranges::nth_element(m_ranks, last);
        m_worst_value = last->value;
        m_ranks.resize(m_most);
    }
}

void FirstRanks::take(FirstRanks other) {
    m_given += other.m_given;
    m_ranks.insert(m_ranks.end(), other.m_ranks.begin(), other.m_ranks.end());
}

std::vector<RunRank> FirstRanks::sorted() && {
    trim();
    // In the default order, all have one value.
    if (std::ranges::all_of(m_ranks, [](const RunRank& rank) { return rank.value == 0; })) {
        sort_within(m_ranks, [](const RunRank& rank) { return rank.start; });
    } else {
        std::ranges::sort(m_ranks);
    }
    return std::move(m_ranks);
}

double most_gpus(const Run& run) {
    return most_at_once(run.holdings, [](const Holding&) { return true; });
}

}  // namespace gpu_report
