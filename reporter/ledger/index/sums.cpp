#include "reporter/ledger/index/sums.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "reporter/model/coverage.h"
#include "reporter/util/calendar.h"
#include "reporter/util/radix_sort.h"

namespace gpu_report {
namespace {

// What rows must share to be summed.
struct SumKey {
    uint32_t labels = 0;
    uint32_t figures = 0;  // a bit for each that was measured
    uint16_t flags = 0;
    uint8_t ending = 0;
    bool has_memory = false;
    bool has_billing = false;
    uint32_t time = 0;

    FlatMap<uint32_t>::Key packed() const {
        return {uint64_t{labels} << 32U | time, uint64_t{figures} << 32U | uint64_t{flags} << 16U |
                                                    uint64_t{ending} << 8U | (has_memory ? 2U : 0U) |
                                                    (has_billing ? 1U : 0U)};
    }
    bool operator==(const SumKey&) const = default;
};

struct RowSum {
    SumKey key;
    JobId first_job = UINT32_MAX;
    uint32_t jobs = 0;
    double gpu_seconds = 0;
    double cpu_seconds = 0;
    double mib_seconds = 0;
    double billing_seconds = 0;
    std::array<double, k_figures.size()> figures{};
};

SumKey sum_key_of(const UsageRow& row, const RowColumns& columns) {
    constexpr unsigned k_of_no_account = UsageRow::first_of_job | UsageRow::first_of_run | UsageRow::exact |
                                         UsageRow::was_suspended | ~0U << UsageRow::k_cause_shift;
    SumKey key{row.labels,
               0,
               static_cast<uint16_t>(row.flags & ~k_of_no_account),
               row.ending_code,
               columns.value(k_memory_column, row).has_value(),
               columns.value(k_billing_column, row).has_value()};
    for (size_t figure = 0; figure < k_figures.size() && row.has(UsageRow::measure); ++figure) {
        key.figures |= columns.value(column_of_figure(figure), row) ? 1U << figure : 0;
    }
    return key;
}

// A job must count once in any group, so all its holdings must go to one sum, and all its measures to one.
// And it must be one run, so that runs can be counted too.
bool can_be_summed(std::span<const UsageRow> job, const RowColumns& columns) {
    std::array<std::optional<SumKey>, 2> keys;
    return std::ranges::all_of(job, [&](const UsageRow& row) {
        std::optional<SumKey>& key = keys[row.has(UsageRow::measure) ? 1 : 0];
        key = key.value_or(sum_key_of(row, columns));
        return key == sum_key_of(row, columns) && !is_open(row.ending()) &&
               (&row == job.data() || !row.has(UsageRow::first_of_run));
    });
}

void add_to_sum(const UsageRow& row, const RowColumns& columns, RowSum& sum) {
    const Seconds length = row.end - row.start;
    const double gpu_seconds = row.gpus * static_cast<double>(length);
    sum.first_job = std::min(sum.first_job, row.job);
    sum.gpu_seconds += gpu_seconds;
    sum.mib_seconds += columns.value(k_memory_column, row).value_or(0) * static_cast<double>(length);
    const auto suspended = static_cast<Seconds>(columns.value(k_suspended_column, row).value_or(0));
    sum.cpu_seconds += cpu_seconds(row.cpus, length, length, suspended);
    sum.billing_seconds += columns.value(k_billing_column, row).value_or(0) * static_cast<double>(length);
    for (size_t i = 0; i < k_figures.size() && row.has(UsageRow::measure); ++i) {
        const double value = columns.value(column_of_figure(i), row).value_or(0);
        sum.figures[i] = k_figures[i].kind == Figure::Kind::peak ? std::max(sum.figures[i], value)
                                                                 : sum.figures[i] + value * gpu_seconds;
    }
}

void append_sum(const RowSum& sum, RowTable& table) {
    UsageRow row{sum.key.time,   sum.key.time + 1, sum.first_job,
                 sum.key.labels, sum.gpu_seconds,  sum.cpu_seconds};
    row.index_bits = sum.jobs;
    row.ending_code = sum.key.ending;
    row.flags = sum.key.flags | UsageRow::first_of_job | UsageRow::first_of_run | UsageRow::summed;
    table.add(row);
    table.set(k_memory_column, sum.key.has_memory ? std::optional(sum.mib_seconds) : std::nullopt);
    table.set(k_billing_column, sum.key.has_billing ? std::optional(sum.billing_seconds) : std::nullopt);
    for (size_t i = 0; i < k_figures.size(); ++i) {
        if ((sum.key.figures >> i & 1U) != 0) {
            table.set(column_of_figure(i),
                      sum.figures[i] / (k_figures[i].kind == Figure::Kind::peak ? 1 : sum.gpu_seconds));
        }
    }
}

}  // namespace

std::vector<Window> sure_months_in(Window time) {
    const TimeZone utc;
    std::vector<Window> months;
    for (int later = 0; start_of(CalendarUnit::month, time.from, utc, later) < time.to; ++later) {
        const Window sure = clipped({start_of(CalendarUnit::month, time.from, utc, later) + 12 * k_hour,
                                     start_of(CalendarUnit::month, time.from, utc, later + 1) - 14 * k_hour},
                                    time);
        months.insert(months.end(), sure.length() > 0 ? 1 : 0, sure);
    }
    return months;
}

RowTable sum_rows(const RowBatch& rows, std::span<const Window> periods) {
    RowTable table;
    std::vector<RowSum> sums;
    FlatMap<uint32_t> places;
    for_each_job(rows, [&](std::span<const UsageRow> job) {
        const auto period = std::ranges::upper_bound(periods, Time{job.front().start}, {}, &Window::to);
        const auto is_within = [&](const UsageRow& row) {
            return row.start >= period->from && row.end < period->to;
        };
        if (period == periods.end() || !std::ranges::all_of(job, is_within) ||
            !can_be_summed(job, rows.columns)) {
            table.add(RowBatch{job, rows.columns});
            return;
        }
        std::array<bool, 2> is_counted{};
        for (const UsageRow& row : job) {
            SumKey key = sum_key_of(row, rows.columns);
            key.time = static_cast<uint32_t>(period->from);
            const uint32_t place = number_in(places, key.packed());
            RowSum& sum = place == sums.size() ? sums.emplace_back(RowSum{key}) : sums[place];
            sum.jobs += std::exchange(is_counted[row.has(UsageRow::measure) ? 1 : 0], true) ? 0 : 1;
            add_to_sum(row, rows.columns, sum);
        }
    });
    std::vector<const RowSum*> in_order(sums.size());
    std::ranges::transform(sums, in_order.begin(), [](const RowSum& sum) { return &sum; });
    radix_sort(in_order, [](const RowSum* sum) { return sum->key.labels; });
    radix_sort(in_order, [](const RowSum* sum) { return sum->key.time; });
    for (const RowSum* sum : in_order) {
        append_sum(*sum, table);
    }
    return table;
}

RowTable join_measures(const RowBatch& rows) {
    RowTable table;
    std::vector<const UsageRow*> measures;
    const auto order_of = [&](const UsageRow* row) {
        return std::tuple(row->start, row->end, row->index_group, row->gpus > 0,
                          sum_key_of(*row, rows.columns).figures);
    };
    const auto add_joined = [&](std::span<const UsageRow* const> alike) {
        UsageRow& joined = table.add(*alike.front());
        for (const UsageRow* row : alike.subspan(1)) {
            joined.gpus += row->gpus;
            joined.index_bits |= row->index_bits;
        }
        for (size_t figure = 0; figure < k_figures.size(); ++figure) {
            const size_t column = column_of_figure(figure);
            std::optional<double> value = rows.columns.value(column, *alike.front());
            if (value && k_figures[figure].kind == Figure::Kind::peak) {
                std::ranges::for_each(alike, [&](const UsageRow* row) {
                    value = std::max(value, rows.columns.value(column, *row));
                });
            } else if (value && alike.size() > 1 && joined.gpus > 0) {
                value =
                    std::accumulate(alike.begin(), alike.end(), 0.0,
                                    [&](double sum, const UsageRow* row) {
                                        return sum + rows.columns.value(column, *row).value_or(0) * row->gpus;
                                    }) /
                    joined.gpus;
            }
            table.set(column, value);
        }
    };
    for (auto row = rows.begin(); row != rows.end();) {
        table.add(RowBatch{{row++, 1}, rows.columns});
        for (measures.clear(); row != rows.end() && row->has(UsageRow::measure); ++row) {
            measures.push_back(&*row);
        }
        std::vector<std::pair<decltype(order_of(nullptr)), const UsageRow*>> sorted;
        std::ranges::transform(measures, std::back_inserter(sorted),
                               [&](const UsageRow* one) { return std::pair(order_of(one), one); });
        std::ranges::sort(sorted);
        std::ranges::transform(sorted, measures.begin(), [](const auto& entry) { return entry.second; });
        for (size_t first = 0, last = 0; first < sorted.size(); first = last) {
            while (last < sorted.size() && sorted[last].first == sorted[first].first) {
                ++last;
            }
            add_joined(std::span(measures).subspan(first, last - first));
        }
    }
    return table;
}

}  // namespace gpu_report
