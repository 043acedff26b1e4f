#include "reporter/accounting/usage/memory_need.h"

#include "reporter/accounting/totals/slicer.h"

namespace gpu_report {
namespace {

struct MemorySums {
    Slicer slicer;
    std::array<MemoryNeed::Class, k_card_sizes.size() + 1> classes = {};
    double all_seconds = 0;

    void add(const RowBatch& rows) {
        for_each_sliced_run(
            rows, slicer.slice(rows), [&](const RowBatch& run, std::span<const Slice> slices) {
                std::optional<double> peak;
                for (const UsageRow& row : run) {
                    peak = std::max(peak, run.columns.value(column_of_figure(k_peak_memory), row));
                }
                double seconds = 0;
                for (const Slice& slice : slices) {
                    seconds += (slice.traits & Slice::measure) == 0 ? slice.gpu_seconds : 0;
                }
                all_seconds += seconds;
                if (peak) {
                    MemoryNeed::Class& sums = classes.at(static_cast<size_t>(std::ranges::count_if(
                        k_card_sizes, [&](int64_t gib) { return static_cast<double>(gib) * 1024 < peak; })));
                    ++sums.runs;
                    sums.gpu_seconds += seconds;
                }
            });
    }

    void take(const MemorySums& other) {
        for (size_t i = 0; i < classes.size(); ++i) {
            classes.at(i).runs += other.classes.at(i).runs;
            classes.at(i).gpu_seconds += other.classes.at(i).gpu_seconds;
        }
        all_seconds += other.all_seconds;
    }
};

}  // namespace

MemoryNeed find_memory_need(History& history, const UsageFilter& filter, Window window,
                            const UsageContext& context) {
    const MemorySums blank{{filter, window, context, history.dictionary()}};
    const MemorySums sums = history.add_up(blank.slicer.selection(MeasureRows::joined), blank);
    MemoryNeed need{{sums.classes.begin(), sums.classes.end()}, {}};
    double measured = 0;
    for (size_t i = 0; i < need.classes.size(); ++i) {
        need.classes[i].most_gib = i < k_card_sizes.size() ? std::optional(k_card_sizes.at(i)) : std::nullopt;
        need.classes[i].share_that_fits = measured += need.classes[i].gpu_seconds;
    }
    while (!need.classes.empty() && need.classes.back().gpu_seconds == 0) {
        need.classes.pop_back();
    }
    std::ranges::for_each(need.classes, [&](MemoryNeed::Class& one) { one.share_that_fits /= measured; });
    need.measured_share = sums.all_seconds > 0 ? std::optional(measured / sums.all_seconds) : std::nullopt;
    return need;
}

}  // namespace gpu_report
