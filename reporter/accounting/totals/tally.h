#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "reporter/accounting/totals/cost_sums.h"
#include "reporter/accounting/totals/slicer.h"
#include "reporter/model/figure_sums.h"

namespace gpu_report {

// Adds slices up into groups. A job counts once in each group that it touches.
class Tally {
public:
    // `pricer` may be null. Throws InputError if the groups become too many.
    Tally(std::vector<UsageKey> keys, Window window, const TimeZone& zone, const Dictionary& dictionary,
          Pricer* pricer, bool with_peaks);

    void add(std::span<const Slice> slices);

    // The bounds of its buckets of time.
    std::vector<Time> cuts() const { return {m_cuts.begin(), m_cuts.end()}; }

    size_t groups_in_use() const;

    // The groups that hold a job. With only calendar keys, also the empty ones that end after `empty_from`.
    std::vector<UsageGroup> groups(Time empty_from = k_max_time);

private:
    struct Cell {
        double gpu_seconds = 0;
        double cpu_seconds = 0;
        uint32_t jobs = 0;
        uint32_t last_serial = 0;
        uint32_t traits = 0;
        uint8_t doubts = 0;
        FigureSums figures;
        double measure_seconds = 0;
        double cut_seconds = 0;  // of those, from measures that lie partly outside

        void add(const Slice& slice, double more_gpu_seconds, double more_cpu_seconds) {
            gpu_seconds += more_gpu_seconds;
            cpu_seconds += more_cpu_seconds;
            jobs += last_serial != slice.job_serial ? slice.jobs : 0;
            last_serial = slice.job_serial;
            traits |= slice.traits;
            doubts |= slice.doubts;
        }

        void add_measure(const Slice& slice, uint32_t seconds) {
            measure_seconds += slice.row->gpus * seconds;
            cut_seconds += seconds + k_clock_tolerance < slice.row_length ? slice.row->gpus * seconds : 0;
            for (size_t figure = 0; figure < k_figures.size(); ++figure) {
                if (const auto value = slice.value(column_of_figure(figure));
                    value && k_figures[figure].kind != Figure::Kind::peak) {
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

    struct Change {
        uint32_t time;
        uint32_t job_serial;
        double gpus;
        double cpus;
    };

    // A series is a group without its calendar keys. It has one cell for each bucket of time.
    struct Series {
        Labels labels;
        NameId node = 0;
        int index = -1;
    };

    bool needs_only_sums() const { return !m_costs && !m_with_peaks && !m_by_place; }
    uint32_t series_for_labels(uint32_t labels);
    uint32_t series_at(uint32_t by_labels, NameId node, int index);
    uint32_t add_series(const Series& series);
    size_t bucket_of(uint32_t time);
    void add_to_series(uint32_t series, const Slice& slice, double part);
    void add_to_cell(size_t cell, const Slice& slice, double part, uint32_t from, uint32_t to);
    static std::pair<double, double> peaks_of(std::span<Change> changes);
    std::vector<Cents> costs() const;
    Usage usage_in(size_t cell);
    std::string value_of(UsageKey key, const Series& series, Time time) const;

    std::vector<UsageKey> m_keys;
    const TimeZone& m_zone;
    const Dictionary& m_dictionary;
    std::optional<CostSums> m_costs;
    bool m_with_peaks;
    bool m_by_gpu;
    bool m_by_place;
    std::vector<uint32_t> m_cuts;  // the buckets' bounds
    size_t m_last_bucket = 0;
    std::vector<uint32_t> m_series_of_labels;
    std::map<std::vector<NameId>, uint32_t> m_series_by_values;
    std::unordered_map<uint64_t, uint32_t> m_series_by_place;
    std::vector<Series> m_series;
    std::vector<Cell> m_cells;
    std::vector<std::vector<Change>> m_changes;  // by cell
};

}  // namespace gpu_report
