#pragma once

#include <bit>
#include <span>
#include <vector>

#include "reporter/accounting/totals/cost_sums.h"
#include "reporter/accounting/totals/label_combinations.h"
#include "reporter/accounting/totals/peaks.h"
#include "reporter/accounting/totals/slicer.h"
#include "reporter/model/figure_sums.h"

namespace gpu_report {

// Adds slices up into groups. A job counts once in each group that it touches.
class Tally {
public:
    enum Extra : unsigned { nothing = 0, costs = 1, peaks = 2 };

    // Throws InputError if the groups become too many. Only an unused one may be copied.
    Tally(std::vector<UsageKey> keys, Window window, const UsageContext& context,
          const Dictionary& dictionary, unsigned extras = nothing);

    // Of one batch of rows.
    void add(std::span<const Slice> slices);
    // What a copy has added up of other jobs.
    void take(Tally other);

    // The bounds of its buckets of time.
    std::vector<Time> cuts() const { return {m_cuts.begin(), m_cuts.end()}; }

    size_t groups_in_use() const;

    // The groups that hold a job. With only calendar keys, also the empty ones that end after `empty_from`.
    std::vector<UsageGroup> groups(Time empty_from = k_max_time);
    // After groups(): the peaks of all of them together.
    void set_total_peaks(Usage& total) const;
    // For a tally with no keys and no peaks, which then begins again.
    Usage take_total();
    void add_warnings(Warnings& warnings) const;

private:
    struct Cell {
        double gpu_seconds = 0;
        double cpu_seconds = 0;
        double billing_seconds = 0;
        uint32_t jobs = 0;
        uint32_t last_serial = 0;
        uint32_t measures = 0;  // its place in m_measures, and one more
        uint8_t traits = 0;
        uint8_t doubts = 0;

        void count(const Slice& slice) {
            jobs += last_serial != slice.job_serial ? slice.jobs : 0;
            last_serial = slice.job_serial;
            traits |= static_cast<uint8_t>(slice.traits);
            doubts |= slice.doubts;
        }
        void add(const Slice& slice, double part) {
            gpu_seconds += slice.gpu_seconds * part;
            cpu_seconds += slice.cpu_seconds * part;
            billing_seconds += slice.billing_seconds * part;
            count(slice);
        }
    };

    // Apart from the cells, which then fit the processor's cache.
    struct Measures {
        FigureSums figures;
        double measure_seconds = 0;
        double cut_seconds = 0;  // of those, from measures that lie partly outside

        // `told` has a bit for each figure that the slice may have.
        void add_measure(const Slice& slice, uint32_t seconds, uint32_t told) {
            measure_seconds += slice.row->gpus * seconds;
            cut_seconds += seconds + k_clock_tolerance < slice.row_length ? slice.row->gpus * seconds : 0;
            for (; told != 0; told &= told - 1) {
                const auto figure = static_cast<size_t>(std::countr_zero(told));
                if (const auto value = slice.value(column_of_figure(figure))) {
                    figures.add(figure, *value, slice.row->gpus * seconds);
                }
            }
        }

        // A job that holds a whole card has all of that card's time.
        void add_whole_card(const Slice& slice, uint32_t seconds) {
            if (const auto utilisation = slice.value(column_of_figure(k_utilisation));
                utilisation && !slice.value(column_of_figure(k_card_time))) {
                figures.add(k_card_time, 1, slice.row->gpus * seconds);
                figures.add(k_card_busy_time, *utilisation / 100, slice.row->gpus * seconds);
            }
        }
    };

    // A series is a group without its calendar keys. It has one cell for each bucket of time.
    struct Series {
        Labels labels;
        NameId node = 0;
        int index = -1;
        bool is_of_place = false;
    };

    bool needs_only_sums() const { return !m_costs && !m_peaks && !m_by_place; }
    uint32_t series_for(const Labels& ids);
    std::vector<uint32_t>& series_on(uint32_t by_labels, NameId node);
    uint32_t series_at(std::vector<uint32_t>& on_node, uint32_t by_labels, NameId node, int index);
    uint32_t add_series(const Series& series);
    size_t bucket_of(uint32_t time);
    template <size_t Count>
    void add_to_series(std::span<const uint32_t, Count> series, const Slice& slice);
    std::span<const uint32_t> series_of_gpus(uint32_t by_labels, const UsageRow& row);
    void add_to_cell(size_t cell, const Slice& slice, double part, uint32_t from, uint32_t to);
    Measures& measures_of(Cell& cell);
    std::vector<Cents> cents_by_cell() const;
    Usage usage_in(size_t cell, const std::vector<Cents>& cents) const;
    std::string value_of(UsageKey key, const Series& series, Time time) const;

    std::vector<UsageKey> m_keys;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    std::optional<CostSums> m_costs;
    std::optional<Peaks> m_peaks;
    bool m_by_gpu;
    bool m_by_place;
    std::vector<uint32_t> m_cuts;  // the buckets' bounds
    size_t m_last_bucket = 0;
    std::vector<uint32_t> m_series_of_labels;
    LabelCombinations m_combinations;
    std::vector<uint32_t> m_series_by_combination;
    // Those of a node's GPUs lie side by side: first that of the unknown GPU, then by index.
    FlatMap<std::vector<uint32_t>> m_series_by_place;
    std::vector<std::pair<uint32_t, uint32_t>> m_last_on_node;  // a series by labels, and its own there
    std::array<uint32_t, UsageRow::k_indices_a_row> m_series_of_row{};
    uint32_t m_told_figures = 0;
    std::vector<Series> m_series;
    std::vector<Cell> m_cells;
    std::vector<Measures> m_measures;
};

}  // namespace gpu_report
