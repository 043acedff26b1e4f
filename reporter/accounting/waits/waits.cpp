#include "reporter/accounting/waits/waits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "reporter/accounting/totals/label_combinations.h"
#include "reporter/accounting/totals/slicer.h"
#include "reporter/util/flat_map.h"
#include "reporter/util/number_text.h"
#include "reporter/util/parallel.h"
#include "reporter/util/sort_by_place.h"

namespace gpu_report {
namespace {

constexpr double k_size_steps = 1000;  // for each GPU
constexpr size_t k_many_waits = 50'000;
constexpr uint32_t k_unknown_wait = UINT32_MAX;

using WaitLists = std::vector<std::span<const uint32_t>>;

// The values at these ranks. Counting first leaves only a few of them to put in order.
template <size_t Count>
std::array<double, Count> values_at(const WaitLists& lists, size_t size,
                                    const std::array<size_t, Count>& ranks) {
    const auto for_each_value = [&](const auto& use) {
        std::ranges::for_each(lists,
                              [&](std::span<const uint32_t> list) { std::ranges::for_each(list, use); });
    };
    std::array<double, Count> found{};
    if (constexpr size_t k_few = 64; size < k_few) {
        std::array<uint32_t, k_few> sorted{};
        auto* end = sorted.data();
        for_each_value([&](uint32_t value) { *end++ = value; });
        std::sort(sorted.data(), end);
        std::ranges::transform(ranks, found.begin(), [&](size_t rank) { return sorted[rank]; });
        return found;
    }
    // Sixteen bins for each power of two.
    constexpr size_t k_bins = size_t{34} << 4U;
    const auto bin_of = [](uint32_t value) {
        return (std::bit_cast<uint64_t>(value + 1.0) >> 48U) - (1023U << 4U);
    };
    std::array<uint32_t, k_bins + 1> before{};
    for_each_value([&](uint32_t value) { ++before[bin_of(value) + 1]; });
    std::partial_sum(before.begin(), before.end(), before.begin());
    std::array<std::vector<uint32_t>*, k_bins> kept{};
    std::array<std::vector<uint32_t>, Count> members;
    std::array<size_t, Count> bins{};
    for (size_t i = 0; i < Count; ++i) {
        bins.at(i) = static_cast<size_t>(std::ranges::upper_bound(before, ranks.at(i)) - before.begin()) - 1;
        kept.at(bins.at(i)) = &members.at(i);
        members.at(i).reserve(before.at(bins.at(i) + 1) - before.at(bins.at(i)));
    }
    for_each_value([&](uint32_t value) {
        if (std::vector<uint32_t>* some = kept[bin_of(value)]) {
            some->push_back(value);
        }
    });
    for (size_t i = 0; i < Count; ++i) {
        std::vector<uint32_t>& some = *kept.at(bins.at(i));
        const auto place = some.begin() + static_cast<ptrdiff_t>(ranks.at(i) - before.at(bins.at(i)));
        std::ranges::nth_element(some, place);
        found.at(i) = *place;
    }
    return found;
}

class WaitCollector {
public:
    WaitCollector(const WaitsRequest& request, const UsageContext& context, const Dictionary& dictionary)
        : m_request(request),
          m_context(context),
          m_dictionary(dictionary),
          m_slicer(request.filter, request.window, context, dictionary),
          m_combinations(request.usage_keys(), dictionary),
          m_cuts(cuts_in(request.window, request.usage_keys(), context.zone)),
          m_by_gpu(std::ranges::count(request.keys, UsageKey::gpu) > 0),
          m_by_place(by_place(request.usage_keys())),
          m_by_size(std::ranges::count(request.keys, WaitKey()) > 0) {}

    WaitCollector scan(History& history) {
        m_slicer.find_named_runs(history);
        return history.add_up(m_slicer.selection(MeasureRows::none), *this);
    }

    [[gnu::flatten]] void add(const RowBatch& rows) {
        for (auto first = rows.begin(); first != rows.end();) {
            const auto last = std::find_if(
                first + 1, rows.end(), [](const UsageRow& row) { return row.has(UsageRow::first_of_run); });
            const auto wait = rows.columns.value(k_wait_column, *first);
            // Slurm may have told nothing of a requeued job's later run.
            const bool is_told =
                wait || first->has(UsageRow::first_of_job) || rows.columns.value(k_time_limit_column, *first);
            if (is_told && first->start >= m_request.window.from && first->start < m_request.window.to) {
                add_run({first, last}, wait ? static_cast<uint32_t>(std::max(*wait, 0.0)) : k_unknown_wait);
            }
            first = last;
        }
        // In steps, in each of which the processor can wait for many places in memory at once.
        for (Start& start : m_starts) {
            start.place = place_of(start.kind);
            __builtin_prefetch(&m_groups[start.place]);
        }
        size_t counted_run = 0;
        for (const auto& [kind, place, run, wait] : m_starts) {
            if (Group& group = m_groups[place]; std::exchange(group.last_run, run) != run) {
                Waits& waits = std::exchange(counted_run, run) == run ? group.again : group.first;
                wait != k_unknown_wait ? waits.seconds.push_back(wait) : void(++waits.unknown);
            }
        }
        m_starts.clear();
    }

    void take(WaitCollector other) {
        m_runs += other.m_runs;
        for (Group& group : other.m_groups) {
            group.kind.labels = m_combinations.of(other.m_combinations.first_of(group.kind.labels));
            m_taken.emplace_back(place_of(group.kind), std::move(group));
        }
    }

    void fill(WaitsReport& report) {
        m_context.check_size(m_groups.size(), ItemKind::row);
        // The first is the total.
        std::vector<std::pair<WaitLists, int64_t>> waits(m_groups.size() + 1);
        const auto gather = [&](size_t place, const Group& group) {
            for (const auto& [to, some] :
                 {std::pair(size_t{0}, &group.first), {place + 1, &group.first}, {place + 1, &group.again}}) {
                waits[to].first.reserve(k_lanes);
                waits[to].first.insert(waits[to].first.end(), some->seconds.empty() ? 0 : 1, some->seconds);
                waits[to].second += some->unknown;
            }
        };
        for (size_t place = 0; place < m_groups.size(); ++place) {
            gather(place, m_groups[place]);
        }
        std::ranges::for_each(m_taken, [&](const auto& taken) { gather(taken.first, taken.second); });
        report.rows.resize(m_groups.size());
        for_each_in_parallel(waits.size(), m_runs > k_many_waits ? k_lanes : 1, [&](size_t place) {
            (place == 0 ? report.total : report.rows[place - 1].figures) =
                WaitFigures::of(waits[place].first, waits[place].second);
            if (place > 0) {
                name_row(m_groups[place - 1].kind, report.rows[place - 1]);
            }
        });
    }

private:
    // All that decides a row's group. Buckets of a finer unit among the keys are apart already, so no two
    // kinds get the same values.
    struct Kind {
        uint32_t labels = 0;  // their combination
        uint32_t bucket = 0;
        int64_t gpu = 0;
        int32_t size = 0;  // in steps; negative if unknown

        FlatMap<uint32_t>::Key key() const {
            return {uint64_t{labels} << 32U | static_cast<uint32_t>(size),
                    static_cast<uint64_t>(gpu) << 20U | bucket};
        }
    };

    // Of a run, as one group sees it.
    struct Start {
        Kind kind;
        uint32_t place = 0;
        size_t run = 0;
        uint32_t wait = 0;
    };

    struct Waits {
        std::vector<uint32_t> seconds;
        int64_t unknown = 0;
    };

    struct Group {
        Kind kind;
        size_t last_run = 0;
        Waits first = {};
        Waits again = {};  // of runs that another group has too, and gives to the total
    };

    uint32_t place_of(const Kind& kind) {
        const uint32_t place = number_in(m_places, kind.key());
        if (place == m_groups.size()) {
            m_groups.push_back({kind});
        }
        return place;
    }

    void add_run(std::span<const UsageRow> run, uint32_t wait) {
        const uint32_t start = run.front().start;
        const auto is_at_start = [&](const UsageRow& row) {
            return row.start == start && !row.has(UsageRow::measure);
        };
        double gpus = 0;
        std::ranges::for_each(run, [&](const UsageRow& row) { gpus += is_at_start(row) ? row.gpus : 0; });
        const auto bucket = static_cast<uint32_t>(
            m_cuts.size() == 2 ? 0 : std::ranges::upper_bound(m_cuts, start) - m_cuts.begin() - 1);
        const auto size = static_cast<int32_t>(std::lrint(std::min(gpus, 1e6) * k_size_steps));
        ++m_runs;
        const auto count_in = [&](const Kind& kind) {
            m_places.prefetch(kind.key());
            Start& added = m_starts.emplace_back();
            added.kind = kind;
            added.run = m_runs;
            added.wait = wait;
        };
        for (const UsageRow& row : run) {
            if (!is_at_start(row) || !m_slicer.keeps(row)) {
                continue;
            }
            uint32_t bits = m_by_gpu ? row.index_bits : 0;
            do {  // NOLINT(cppcoreguidelines-avoid-do-while): a row with no indices counts once
                const int index = bits == 0 ? -1 : row.first_index() + std::countr_zero(bits);
                count_in({m_combinations.of(row.labels), bucket,
                          m_by_place ? int64_t{row.node} << 16U | (index + 1) : 0,
                          !m_by_size                          ? 0
                          : row.has(UsageRow::amount_unknown) ? -1
                                                              : size});
                bits &= bits - 1;
            } while (bits != 0);
        }
    }

    std::string text_of(UsageKey key, const Kind& kind) const {
        const std::string& node = m_dictionary.name(static_cast<NameId>(kind.gpu >> 16U));
        if (key == UsageKey::node || key == UsageKey::gpu) {
            const int64_t index = (kind.gpu & 0xFFFF) - 1;
            return key == UsageKey::node ? node
                                         : node + ":" + (index < 0 ? k_unknown : std::to_string(index));
        }
        return key >= UsageKey::day
                   ? name_of(calendar_unit_of(key).value(), m_cuts[kind.bucket], m_context.zone)
                   : m_dictionary.name(label_for(key, m_combinations.first_of(kind.labels)));
    }

    void name_row(const Kind& kind, WaitGroup& row) const {
        row.size = m_by_size && kind.size >= 0 ? std::optional(kind.size / k_size_steps) : std::nullopt;
        row.values.reserve(m_request.keys.size());
        for (const WaitKey key : m_request.keys) {
            row.values.push_back(key ? text_of(*key, kind) : row.size ? format_count(*row.size) : "");
        }
    }

    const WaitsRequest& m_request;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    Slicer m_slicer;
    LabelCombinations m_combinations;
    std::vector<uint32_t> m_cuts;
    bool m_by_gpu;
    bool m_by_place;
    bool m_by_size;
    size_t m_runs = 0;
    FlatMap<uint32_t> m_places;
    std::vector<Group> m_groups;
    std::vector<Start> m_starts;                      // of one batch
    std::vector<std::pair<uint32_t, Group>> m_taken;  // from other lanes, each with its place here
};

}  // namespace

std::vector<UsageKey> WaitsRequest::usage_keys() const {
    std::vector<UsageKey> found;
    for (const WaitKey key : keys) {
        if (key) {
            found.push_back(*key);
        }
    }
    return found;
}

WaitFigures WaitFigures::of(const std::vector<std::span<const uint32_t>>& seconds, int64_t unknown) {
    size_t count = 0;
    std::ranges::for_each(seconds, [&](std::span<const uint32_t> some) { count += some.size(); });
    if (count == 0) {
        return {0, unknown, {}, {}, {}};
    }
    const auto [lower, upper, p90, longest] = values_at(
        seconds, count, std::array{(count - 1) / 2, count / 2, (count * 9 + 9) / 10 - 1, count - 1});
    return {static_cast<int64_t>(count), unknown, (lower + upper) / 2, p90, longest};
}

WaitsReport find_waits(History& history, WaitsRequest request, const UsageContext& context) {
    WaitsReport report{std::move(request), {}, {}, 0, {}};
    const WaitsRequest& asked = report.request;
    WaitCollector collector = WaitCollector(asked, context, history.dictionary()).scan(history);
    if (mixes_clusters(asked.usage_keys(), asked.filter, history.dictionary())) {
        report.request.keys.insert(asked.keys.begin(), UsageKey::cluster);
        return find_waits(history, asked, context);
    }
    collector.fill(report);
    report.coverage = history.coverage(asked.window, asked.filter.clusters, context.open_runs);
    const auto size_place =
        static_cast<size_t>(std::ranges::find(asked.keys, WaitKey()) - asked.keys.begin());
    sort_by_place(report.rows, [&](size_t one, size_t other) {
        const WaitGroup& a = report.rows[one];
        const WaitGroup& b = report.rows[other];
        const auto [in_a, in_b] = std::ranges::mismatch(a.values, b.values);
        return in_a != a.values.end() &&
               (static_cast<size_t>(in_a - a.values.begin()) == size_place ? a.size < b.size
                                                                           : natural_less(*in_a, *in_b));
    });
    if (asked.top) {
        std::ranges::stable_sort(report.rows, std::greater{},
                                 [](const WaitGroup& row) { return row.figures.median; });
        report.rows_left_out = report.rows.size() - std::min(report.rows.size(), *asked.top);
        report.rows.resize(report.rows.size() - report.rows_left_out);
    }
    report.limited_to =
        context.has_all_of(asked.filter.users, asked.filter.accounts) ? Message() : context.scope.describe();
    return report;
}

}  // namespace gpu_report
