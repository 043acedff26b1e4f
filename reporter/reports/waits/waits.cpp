#include "reporter/reports/waits/waits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "reporter/accounting/totals/slicer.h"
#include "reporter/util/number_text.h"

namespace gpu_report {
namespace {

constexpr double k_size_steps = 1000;  // for each GPU

class WaitCollector {
public:
    WaitCollector(const WaitsRequest& request, const UsageContext& context, const Dictionary& dictionary)
        : m_request(request),
          m_context(context),
          m_dictionary(dictionary),
          m_slicer(request.filter, request.window, context, dictionary),
          m_cuts(cuts_in(request.window, request.usage_keys(), context.zone)),
          m_by_gpu(std::ranges::count(request.keys, UsageKey::gpu) > 0) {}

    void scan(History& history) {
        m_slicer.find_named_runs(history);
        history.scan(m_slicer.selection(), [&](const RowBatch& rows) {
            for_each_run(rows, [&](std::span<const UsageRow> run) {
                if (run.front().start >= m_request.window.from && run.front().start < m_request.window.to) {
                    add(RowBatch{run, rows.columns});
                }
            });
        });
    }

    void fill(WaitsReport& report) {
        m_context.check_size(m_groups.size(), ItemKind::row);
        report.total = WaitFigures::of(std::move(m_all.seconds), m_all.unknown);
        // Buckets of a finer unit among the keys are apart already, so no two groups get the same values.
        for (auto& [key, group] : m_groups) {
            WaitGroup& row = report.rows.emplace_back();
            for (size_t i = 0; i < key.size(); ++i) {
                row.values.push_back(text_of(m_request.keys[i], key[i]));
                row.size = !m_request.keys[i] && key[i] >= 0
                               ? std::optional(static_cast<double>(key[i]) / k_size_steps)
                               : row.size;
            }
            row.figures = WaitFigures::of(std::move(group.seconds), group.unknown);
        }
    }

private:
    struct Group {
        std::vector<double> seconds;
        int64_t unknown = 0;
        size_t last_run = 0;
    };

    void add(const RowBatch& run) {
        const auto wait = run.columns.value(k_wait_column, run.front());
        ++m_run;
        const auto count_in = [&](Group& group) {
            if (std::exchange(group.last_run, m_run) != m_run) {
                wait ? group.seconds.push_back(std::max(*wait, 0.0)) : void(++group.unknown);
            }
        };
        for (const Slice& slice : m_slicer.slice(run)) {
            count_in(m_all);
            const UsageRow& row = *slice.row;
            uint32_t bits = m_by_gpu ? row.index_bits : 0;
            do {  // NOLINT(cppcoreguidelines-avoid-do-while): a row with no indices counts once
                m_key.clear();
                for (const WaitKey key : m_request.keys) {
                    m_key.push_back(number_of(key, run, row,
                                              bits == 0 ? -1 : row.first_index() + std::countr_zero(bits)));
                }
                count_in(m_groups[m_key]);
                bits &= bits - 1;
            } while (bits != 0);
        }
    }

    int64_t number_of(WaitKey key, const RowBatch& run, const UsageRow& row, int index) const {
        if (!key) {
            return row.has(UsageRow::amount_unknown) ? -1 : std::llround(gpus_in(run) * k_size_steps);
        }
        if (*key >= UsageKey::day) {
            return *(std::ranges::upper_bound(m_cuts, row.start) - 1);
        }
        return *key == UsageKey::gpu    ? int64_t{row.node} << 16U | (index + 1)
               : *key == UsageKey::node ? row.node
                                        : label_for(*key, m_dictionary.labels()[row.labels]);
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
    size_t m_run = 0;
    std::vector<int64_t> m_key;
    Group m_all;
    std::map<std::vector<int64_t>, Group> m_groups;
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

WaitFigures WaitFigures::of(std::vector<double> seconds, int64_t unknown) {
    if (seconds.empty()) {
        return {0, unknown, {}, {}, {}};
    }
    const size_t count = seconds.size();
    const auto at = [&](size_t rank) {
        std::ranges::nth_element(seconds, seconds.begin() + static_cast<ptrdiff_t>(rank));
        return seconds[rank];
    };
    return {std::ssize(seconds), unknown, (at((count - 1) / 2) + at(count / 2)) / 2,
            at((count * 9 + 9) / 10 - 1), std::ranges::max(seconds)};
}

WaitsReport find_waits(History& history, WaitsRequest request, const UsageContext& context) {
    WaitsReport report{std::move(request), {}, {}, 0, {}};
    const WaitsRequest& asked = report.request;
    WaitCollector collector(asked, context, history.dictionary());
    collector.scan(history);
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
