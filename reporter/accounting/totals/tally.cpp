#include "reporter/accounting/totals/tally.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <tuple>
#include <utility>

namespace gpu_report {
namespace {

constexpr uint32_t k_no_series = UINT32_MAX;
// Of the measured time. The first day of a long window is nearly always cut.
constexpr double k_most_cut_share = 0.05;
constexpr size_t k_max_cells = 5'000'000;

// Sums of thirds and the like leave dust.
double tidy(double value) {
    return value == static_cast<double>(static_cast<int64_t>(value)) ? value : std::round(value * 1e6) / 1e6;
}

void set_peaks(Usage& usage, const Peaks::Figures& figures) {
    usage.peak_gpus = tidy(figures.peak.gpus);
    usage.peak_cpus = tidy(figures.peak.cpus);
    usage.summed_gpus = tidy(figures.summed.gpus);
    usage.summed_cpus = tidy(figures.summed.cpus);
}

}  // namespace

Tally::Tally(std::vector<UsageKey> keys, Window window, const UsageContext& context,
             const Dictionary& dictionary, unsigned extras)
    : m_keys(std::move(keys)),
      m_context(context),
      m_dictionary(dictionary),
      m_by_gpu(std::ranges::count(m_keys, UsageKey::gpu) > 0),
      m_by_place(m_by_gpu || std::ranges::count(m_keys, UsageKey::node) > 0),
      m_cuts(cuts_in(window, m_keys, context.zone)),
      m_combinations(m_keys, dictionary) {
    if ((extras & costs) != 0 && !context.prices.prices.empty()) {
        m_costs.emplace(context, dictionary, m_cuts.size() - 1,
                        m_keys.empty() || std::ranges::any_of(m_keys, [](UsageKey key) {
                            return key == UsageKey::user || key == UsageKey::account;
                        }));
    }
    if ((extras & peaks) != 0) {
        m_peaks.emplace();
    }
    if (std::ranges::all_of(m_keys, [](UsageKey key) { return key >= UsageKey::day; })) {
        series_for({});
    }
}

uint32_t Tally::add_series(const Series& series) {
    m_series.push_back(series);
    const size_t cells = m_series.size() * (m_cuts.size() - 1);
    if (cells > k_max_cells) {
        throw InputError("report_would_pass_limit_5"_msg);
    }
    m_cells.resize(cells);
    return static_cast<uint32_t>(m_series.size() - 1);
}

uint32_t Tally::series_for(const Labels& ids) {
    const uint32_t combination = m_combinations.of(ids);
    if (combination == m_series_by_combination.size()) {
        m_series_by_combination.push_back(add_series({ids}));
    }
    return m_series_by_combination[combination];
}

[[gnu::always_inline]] inline std::vector<uint32_t>& Tally::series_on(uint32_t by_labels, NameId node) {
    return m_series_by_place.at({by_labels, node}).first;
}

[[gnu::always_inline]] inline uint32_t Tally::series_at(std::vector<uint32_t>& on_node, uint32_t by_labels,
                                                        NameId node, int index) {
    const auto place = static_cast<size_t>(index) + 1;
    if (place >= on_node.size()) {
        on_node.resize(place + 1, k_no_series);
    }
    if (on_node[place] == k_no_series) {
        on_node[place] = add_series({m_series[by_labels].labels, node, index, true});
    }
    return on_node[place];
}

inline std::span<const uint32_t> Tally::series_of_gpus(uint32_t by_labels, const UsageRow& row) {
    std::vector<uint32_t>& on_node = series_on(by_labels, row.node);
    size_t count = 0;
    for (uint32_t bits = row.index_bits; bits != 0; bits &= bits - 1) {
        m_series_of_row[count++] =
            series_at(on_node, by_labels, row.node, row.first_index() + std::countr_zero(bits));
    }
    return std::span(m_series_of_row).first(count);
}

inline Tally::Measures& Tally::measures_of(Cell& cell) {
    if (cell.measures == 0) {
        m_measures.emplace_back();
        cell.measures = static_cast<uint32_t>(m_measures.size());
    }
    return m_measures[cell.measures - 1];
}

// Rows come roughly in order of time, so the last bucket is nearly always right.
inline size_t Tally::bucket_of(uint32_t time) {
    m_last_bucket += time >= m_cuts[m_last_bucket + 1] && m_last_bucket + 2 < m_cuts.size() ? 1 : 0;
    if (time < m_cuts[m_last_bucket] || time >= m_cuts[m_last_bucket + 1]) {
        m_last_bucket = static_cast<size_t>(std::ranges::upper_bound(m_cuts, time) - m_cuts.begin()) - 1;
    }
    return m_last_bucket;
}

[[gnu::always_inline]] inline void Tally::add_to_cell(size_t cell_number, const Slice& slice, double part,
                                                      uint32_t from, uint32_t to) {
    const UsageRow& row = *slice.row;
    Cell& cell = m_cells[cell_number];
    if ((slice.traits & Slice::measure) != 0) {
        measures_of(cell).add_measure(slice, to - from, m_told_figures);
        if (m_by_gpu) {
            measures_of(cell).add_whole_card(slice, to - from);
        }
        return;
    }
    const double gpus = row.gpus * part;
    if (from == slice.from && to == slice.to) {
        cell.add(slice, part);
    } else {
        cell.gpu_seconds += gpus * (to - from);
        cell.cpu_seconds += cpu_seconds(row.cpus * part, to - from, slice.row_length, slice.suspended());
        cell.billing_seconds += slice.billing_seconds_in(to - from) * part;
        cell.count(slice);
    }
    if (m_peaks && to > from) {
        m_peaks->add(static_cast<uint32_t>(cell_number), slice.job_serial, from, to, {gpus, row.cpus * part});
    }
}

template <size_t Count>
[[gnu::always_inline]] inline void Tally::add_to_series(std::span<const uint32_t, Count> series,
                                                        const Slice& slice) {
    const size_t buckets = m_cuts.size() - 1;
    const double part = 1.0 / static_cast<double>(series.size());
    uint32_t from = slice.from;
    for (size_t bucket = buckets == 1 ? 0 : bucket_of(from);; ++bucket) {
        const uint32_t to = std::min(slice.to, m_cuts[bucket + 1]);
        const bool is_unpriced =
            m_costs && (slice.traits & Slice::measure) == 0 && !m_costs->add(series, bucket, slice, from, to);
        for (const uint32_t one : series) {
            add_to_cell(one * buckets + bucket, slice, part, from, to);
            m_cells[one * buckets + bucket].traits |= is_unpriced ? uint8_t{Slice::unpriced} : uint8_t{0};
        }
        if (to == slice.to) {
            return;
        }
        from = to;
    }
}

void Tally::add(std::span<const Slice> slices) {
    m_series_of_labels.resize(m_dictionary.labels().size(), k_no_series);
    m_last_on_node.resize(m_by_place ? m_dictionary.names().size() : 0, {k_no_series, k_no_series});
    m_told_figures = 0;
    for (size_t figure = 0; figure < k_figures.size() && !slices.empty(); ++figure) {
        const bool is_told = !(*slices.front().columns)[column_of_figure(figure)].empty();
        m_told_figures |= is_told && k_figures[figure].kind != Figure::Kind::peak ? 1U << figure : 0;
    }
    const bool is_one_sum_a_series = needs_only_sums() && m_cuts.size() == 2;
    if (is_one_sum_a_series && m_keys.empty()) {
        // In a copy, which can stay in the processor's registers.
        Cell sum = m_cells.front();
        auto slice = slices.begin();
        for (; slice != slices.end() && (slice->traits & Slice::measure) == 0; ++slice) {
            sum.add(*slice, 1);
        }
        m_cells.front() = sum;
        slices = {slice, slices.end()};
    }
    for (const Slice& slice : slices) {
        uint32_t series = m_series_of_labels[slice.labels];
        if (series == k_no_series) {
            series = m_series_of_labels[slice.labels] = series_for(m_dictionary.labels()[slice.labels]);
        }
        if (is_one_sum_a_series && (slice.traits & Slice::measure) == 0) {
            m_cells[series].add(slice, 1);
            continue;
        }
        const UsageRow& row = *slice.row;
        if (m_by_gpu && row.index_bits != 0) {
            add_to_series(series_of_gpus(series, row), slice);
        } else {
            if (m_by_place) {
                auto& [by_labels, of_node] = m_last_on_node[row.node];
                if (std::exchange(by_labels, series) != series) {
                    of_node = series_at(series_on(series, row.node), series, row.node, -1);
                }
                series = of_node;
            }
            add_to_series(std::span<const uint32_t, 1>(&series, 1), slice);
        }
    }
}

size_t Tally::groups_in_use() const {
    return static_cast<size_t>(
        std::ranges::count_if(m_cells, [](const Cell& cell) { return cell.jobs > 0; }));
}

void Tally::take(Tally other) {
    const size_t buckets = m_cuts.size() - 1;
    std::vector<uint32_t> cells;
    for (const Series& series : other.m_series) {
        const uint32_t by_labels = series_for(series.labels);
        const size_t first = (series.is_of_place ? series_at(series_on(by_labels, series.node), by_labels,
                                                             series.node, series.index)
                                                 : by_labels) *
                             buckets;
        for (size_t number = first; number < first + buckets; ++number) {
            const Cell& more = other.m_cells[cells.size()];
            Cell& cell = m_cells[cells.emplace_back(static_cast<uint32_t>(number))];
            cell.gpu_seconds += more.gpu_seconds;
            cell.cpu_seconds += more.cpu_seconds;
            cell.billing_seconds += more.billing_seconds;
            cell.jobs += more.jobs;
            cell.traits |= more.traits;
            cell.doubts |= more.doubts;
            if (more.measures != 0) {
                const Measures& measured = other.m_measures[more.measures - 1];
                Measures& measures = measures_of(cell);
                measures.figures.take(measured.figures);
                measures.measure_seconds += measured.measure_seconds;
                measures.cut_seconds += measured.cut_seconds;
            }
        }
    }
    if (m_costs && other.m_costs) {
        m_costs->take(*other.m_costs, cells);
    }
    if (m_peaks && other.m_peaks) {
        m_peaks->take(std::move(*other.m_peaks), cells);
    }
}

void Tally::set_total_peaks(Usage& total) const {
    set_peaks(total, m_peaks ? m_peaks->of_all() : Peaks::Figures{});
}

Usage Tally::take_total() {
    Usage usage = usage_in(0, m_costs ? m_costs->costs({0}) : std::vector<Cents>{});
    m_cells.front() = {};
    m_measures.clear();
    if (m_costs) {
        m_costs->clear();
    }
    return usage;
}

void Tally::add_warnings(Warnings& warnings) const {
    if (m_costs) {
        m_costs->add_warnings(warnings);
    }
}

std::vector<Cents> Tally::cents_by_cell() const {
    if (!m_costs) {
        return {};
    }
    // By name, so that no cent depends on the order in which the jobs came.
    std::vector<std::tuple<std::vector<std::string>, std::string_view, size_t>> order;
    for (const Series& series : m_series) {
        std::vector<std::string> values;
        for (const UsageKey key : m_keys) {
            values.push_back(key < UsageKey::day ? value_of(key, series, 0) : "");
        }
        order.emplace_back(std::move(values), m_dictionary.name(series.node), order.size());
    }
    std::ranges::sort(order);
    std::vector<size_t> ranks(order.size());
    for (size_t rank = 0; rank < order.size(); ++rank) {
        ranks[std::get<size_t>(order[rank])] = rank;
    }
    return m_costs->costs(ranks);
}

Usage Tally::usage_in(size_t cell_number, const std::vector<Cents>& cents) const {
    const Cell& cell = m_cells[cell_number];
    const auto has = [&](Slice::Trait trait) { return (cell.traits & trait) != 0; };
    Usage usage;
    usage.gpu_seconds = tidy(cell.gpu_seconds);
    usage.jobs = cell.jobs;
    usage.certainty.doubts = cell.doubts;
    usage.cpus_partly_unknown = has(Slice::cpus_unknown);
    const bool no_cpus_known = cell.jobs > 0 && !has(Slice::cpus_known);
    usage.cpu_seconds = no_cpus_known ? std::nullopt : std::optional(tidy(cell.cpu_seconds));
    usage.provisional = has(Slice::provisional);
    usage.billing_seconds =
        has(Slice::billing_unknown) ? std::nullopt : std::optional(tidy(cell.billing_seconds));
    usage.cost = has(Slice::unpriced) ? std::nullopt : money_number(m_costs ? cents[cell_number] : 0);
    if (cell.measures != 0) {
        const auto& [figures, measure_seconds, cut_seconds] = m_measures[cell.measures - 1];
        usage.measured_seconds = tidy(figures.measured_seconds(m_by_gpu ? k_card_time : k_utilisation));
        usage.figures_are_estimates = cut_seconds > k_most_cut_share * measure_seconds;
        usage.figures = figures.values();
        if (m_by_gpu) {
            usage.figures[k_utilisation] = figures.card_utilisation();
        }
        usage.energy_seconds = tidy(figures.measured_seconds(k_energy));
        if (const std::optional<double> kwh = usage.figures[k_energy]; kwh && m_context.co2_kg_per_kwh) {
            usage.co2_kg = *kwh * *m_context.co2_kg_per_kwh;
        }
    }
    if (m_peaks) {
        set_peaks(usage, m_peaks->of(cell_number));
    }
    return usage;
}

std::string Tally::value_of(UsageKey key, const Series& series, Time time) const {
    const std::string& node = m_dictionary.name(series.node);
    if (key == UsageKey::node) {
        return node;
    }
    if (key == UsageKey::gpu) {
        return series.index < 0 ? "" : fmt::format("{}:{}", node, series.index);
    }
    const auto unit = calendar_unit_of(key);
    return unit ? name_of(*unit, time, m_context.zone) : m_dictionary.name(label_for(key, series.labels));
}

std::vector<UsageGroup> Tally::groups(Time empty_from) {
    const bool only_calendar = std::ranges::all_of(m_keys, [](UsageKey key) { return key >= UsageKey::day; });
    const size_t buckets = m_cuts.size() - 1;
    const std::vector<Cents> cents = cents_by_cell();
    if (m_peaks) {
        m_peaks->finish();
    }
    std::vector<std::vector<std::string>> of_buckets(buckets);
    std::vector<UsageGroup> groups;
    groups.reserve(groups_in_use());
    for (size_t cell = 0; cell < m_cells.size(); ++cell) {
        const Series& series = m_series[cell / buckets];
        const Window window{m_cuts[cell % buckets], m_cuts[cell % buckets + 1]};
        if (m_cells[cell].jobs == 0 && (!only_calendar || window.to <= empty_from)) {
            continue;
        }
        UsageGroup& group = groups.emplace_back();
        std::vector<std::string>& of_bucket = of_buckets[cell % buckets];
        if (of_bucket.empty()) {
            std::ranges::transform(m_keys, std::back_inserter(of_bucket), [&](UsageKey key) {
                return key < UsageKey::day ? "" : value_of(key, series, window.from);
            });
        }
        group.values = of_bucket;
        for (size_t i = 0; i < m_keys.size(); ++i) {
            if (m_keys[i] < UsageKey::day) {
                group.values[i] = value_of(m_keys[i], series, window.from);
            }
        }
        group.window = window;
        group.node = m_dictionary.name(series.node);
        group.index = series.index < 0 ? std::nullopt : std::optional(series.index);
        group.usage = usage_in(cell, cents);
    }
    return groups;
}

}  // namespace gpu_report
