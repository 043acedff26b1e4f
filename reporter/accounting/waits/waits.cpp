#include "reporter/accounting/waits/waits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "reporter/accounting/totals/slicer.h"
#include "reporter/util/flat_map.h"
#include "reporter/util/number_text.h"
#include "reporter/util/parallel.h"

namespace gpu_report {
namespace {

constexpr double k_size_steps = 1000;  // for each GPU
constexpr size_t k_many_waits = 50'000;

struct KeyHash {
    size_t operator()(const std::vector<int64_t>& key) const {
        return std::accumulate(key.begin(), key.end(), size_t{0}, [](size_t hash, int64_t number) {
            return hash * 1'000'003 + static_cast<size_t>(number);
        });
    }
};

// The values at these ranks. Counting first leaves only a few of them to put in order.
template <size_t Count>
std::array<double, Count> values_at(const std::vector<uint32_t>& values,
                                    const std::array<size_t, Count>& ranks) {
    std::array<double, Count> found{};
    if (values.size() < 100) {
        std::vector<uint32_t> sorted = values;
        std::ranges::sort(sorted);
        std::ranges::transform(ranks, found.begin(), [&](size_t rank) { return sorted[rank]; });
        return found;
    }
    // Sixteen bins for each power of two.
    constexpr size_t k_bins = size_t{34} << 4U;
    const auto bin_of = [](uint32_t value) {
        return (std::bit_cast<uint64_t>(value + 1.0) >> 48U) - (1023U << 4U);
    };
    std::array<uint32_t, k_bins + 1> before{};
    std::ranges::for_each(values, [&](uint32_t value) { ++before[bin_of(value) + 1]; });
    std::partial_sum(before.begin(), before.end(), before.begin());
    std::array<std::vector<uint32_t>*, k_bins> kept{};
    std::array<std::vector<uint32_t>, Count> members;
    std::array<size_t, Count> bins{};
    for (size_t i = 0; i < Count; ++i) {
        bins.at(i) = static_cast<size_t>(std::ranges::upper_bound(before, ranks.at(i)) - before.begin()) - 1;
        kept.at(bins.at(i)) = &members.at(i);
    }
    for (const uint32_t value : values) {
        if (std::vector<uint32_t>* some = kept[bin_of(value)]) {
            some->push_back(value);
        }
    }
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
          m_cuts(cuts_in(request.window, request.usage_keys(), context.zone)),
          m_by_gpu(std::ranges::count(request.keys, UsageKey::gpu) > 0),
          m_by_place(by_place(request.usage_keys())),
          m_by_size(std::ranges::count(request.keys, WaitKey()) > 0) {}

    WaitCollector scan(History& history) {
        m_slicer.find_named_runs(history);
        return history.add_up(m_slicer.selection(), *this);
    }

    [[gnu::flatten]] void add(const RowBatch& rows) {
        for_each_sliced_run(
            rows, m_slicer.slice(rows), [&](const RowBatch& run, std::span<const Slice> slices) {
                const UsageRow& first = run.front();
                const auto wait = run.columns.value(k_wait_column, first);
                // Slurm may have told nothing of a requeued job's later run.
                const bool is_told = wait || first.has(UsageRow::first_of_job) ||
                                     run.columns.value(k_time_limit_column, first);
                if (is_told && first.start >= m_request.window.from && first.start < m_request.window.to) {
                    add_run(run, slices, wait);
                }
            });
    }

    void take(WaitCollector other) {
        m_all.take(other.m_all);
        for (auto& [key, place] : other.m_places) {
            group_of(key).take(other.m_groups[place]);
        }
    }

    void fill(WaitsReport& report) {
        m_context.check_size(m_groups.size(), ItemKind::row);
        std::vector<WaitFigures> figures(m_groups.size() + 1);
        for_each_in_parallel(figures.size(), m_all.seconds.size() > k_many_waits ? k_lanes : 1,
                             [&](size_t place) {
                                 const Group& group = place == 0 ? m_all : m_groups[place - 1];
                                 figures[place] = WaitFigures::of(group.seconds, group.unknown);
                             });
        report.total = figures.front();
        // Buckets of a finer unit among the keys are apart already, so no two groups get the same values.
        for (const auto& [key, place] : m_places) {
            WaitGroup& row = report.rows.emplace_back();
            for (size_t i = 0; i < key.size(); ++i) {
                row.values.push_back(text_of(m_request.keys[i], key[i]));
                row.size = !m_request.keys[i] && key[i] >= 0
                               ? std::optional(static_cast<double>(key[i]) / k_size_steps)
                               : row.size;
            }
            row.figures = figures[place + 1];
        }
    }

private:
    struct Group {
        std::vector<uint32_t> seconds;
        int64_t unknown = 0;
        size_t last_run = 0;

        void take(const Group& other) {
            seconds.insert(seconds.end(), other.seconds.begin(), other.seconds.end());
            unknown += other.unknown;
        }
    };

    // All that decides a row's group.
    struct Kind {
        uint32_t labels = 0;
        uint32_t bucket = 0;
        int64_t gpu = 0;
        int32_t size = 0;  // in steps; negative if unknown
    };

    uint32_t place_of(const std::vector<int64_t>& key) {
        const uint32_t place =
            m_places.try_emplace(key, static_cast<uint32_t>(m_groups.size())).first->second;
        m_groups.resize(m_places.size());
        return place;
    }
    Group& group_of(const std::vector<int64_t>& key) { return m_groups[place_of(key)]; }

    // The first labels that were met with the same values for the keys.
    uint32_t first_alike(uint32_t labels) {
        if (labels >= m_first_alike.size()) {
            m_first_alike.resize(m_dictionary.labels().size(), UINT32_MAX);
        }
        if (m_first_alike[labels] == UINT32_MAX) {
            m_first_alike[labels] = m_labels_by_key.try_emplace(key_of({labels}), labels).first->second;
        }
        return m_first_alike[labels];
    }

    const std::vector<int64_t>& key_of(const Kind& kind) {
        m_key.clear();
        std::ranges::for_each(m_request.keys, [&](WaitKey key) { m_key.push_back(number_of(key, kind)); });
        return m_key;
    }

    Group& group_of(const Kind& kind) {
        const auto [place, is_new] =
            m_places_by_kind.at({uint64_t{kind.labels} << 32U | static_cast<uint32_t>(kind.size),
                                 static_cast<uint64_t>(kind.gpu) << 20U | kind.bucket});
        if (is_new) {
            place = place_of(key_of(kind));
        }
        return m_groups[place];
    }

    void add_run(const RowBatch& run, std::span<const Slice> slices, std::optional<double> wait) {
        const uint32_t start = run.front().start;
        const auto is_at_start = [&](const UsageRow& row) {
            return row.start == start && !row.has(UsageRow::measure);
        };
        double gpus = 0;
        std::ranges::for_each(run, [&](const UsageRow& row) { gpus += is_at_start(row) ? row.gpus : 0; });
        const auto bucket = static_cast<uint32_t>(
            m_cuts.size() == 2 ? 0 : std::ranges::upper_bound(m_cuts, start) - m_cuts.begin() - 1);
        const auto size = static_cast<int32_t>(std::lrint(std::min(gpus, 1e6) * k_size_steps));
        ++m_run;
        const auto count_in = [&](Group& group) {
            if (std::exchange(group.last_run, m_run) != m_run) {
                wait ? group.seconds.push_back(static_cast<uint32_t>(std::max(*wait, 0.0)))
                     : void(++group.unknown);
            }
        };
        for (const Slice& slice : slices) {
            const UsageRow& row = *slice.row;
            if (!is_at_start(row)) {
                continue;
            }
            count_in(m_all);
            uint32_t bits = m_by_gpu ? row.index_bits : 0;
            do {  // NOLINT(cppcoreguidelines-avoid-do-while): a row with no indices counts once
                const int index = bits == 0 ? -1 : row.first_index() + std::countr_zero(bits);
                count_in(group_of(Kind{first_alike(row.labels), bucket,
                                       m_by_place ? int64_t{row.node} << 16U | (index + 1) : 0,
                                       !m_by_size                          ? 0
                                       : row.has(UsageRow::amount_unknown) ? -1
                                                                           : size}));
                bits &= bits - 1;
            } while (bits != 0);
        }
    }

    int64_t number_of(WaitKey key, const Kind& kind) const {
        if (!key) {
            return kind.size;
        }
        return *key >= UsageKey::day    ? m_cuts[kind.bucket]
               : *key == UsageKey::gpu  ? kind.gpu
               : *key == UsageKey::node ? kind.gpu >> 16U
                                        : label_for(*key, m_dictionary.labels()[kind.labels]);
    }

    std::string text_of(WaitKey key, int64_t number) const {
        if (!key) {
            return number < 0 ? "" : format_count(static_cast<double>(number) / k_size_steps);
        }
        if (*key == UsageKey::gpu) {
            const int64_t index = (number & 0xFFFF) - 1;
            return m_dictionary.name(static_cast<NameId>(number >> 16U)) + ":" +
                   (index < 0 ? k_unknown : std::to_string(index));
        }
        const auto unit = calendar_unit_of(*key);
        return unit ? name_of(*unit, number, m_context.zone) : m_dictionary.name(static_cast<NameId>(number));
    }

    const WaitsRequest& m_request;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    Slicer m_slicer;
    std::vector<uint32_t> m_cuts;
    bool m_by_gpu;
    bool m_by_place;
    bool m_by_size;
    FlatMap<uint32_t> m_places_by_kind;
    size_t m_run = 0;
    std::vector<int64_t> m_key;
    Group m_all;
    std::vector<uint32_t> m_first_alike;
    std::unordered_map<std::vector<int64_t>, uint32_t, KeyHash> m_labels_by_key;
    std::vector<Group> m_groups;
    std::unordered_map<std::vector<int64_t>, uint32_t, KeyHash> m_places;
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

WaitFigures WaitFigures::of(const std::vector<uint32_t>& seconds, int64_t unknown) {
    if (seconds.empty()) {
        return {0, unknown, {}, {}, {}};
    }
    const size_t count = seconds.size();
    const auto [lower, upper, p90, longest] =
        values_at(seconds, std::array{(count - 1) / 2, count / 2, (count * 9 + 9) / 10 - 1, count - 1});
    return {std::ssize(seconds), unknown, (lower + upper) / 2, p90, longest};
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
    std::ranges::sort(report.rows, [&](const WaitGroup& a, const WaitGroup& b) {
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
