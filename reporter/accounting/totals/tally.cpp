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
    return std::round(value * 1e6) / 1e6;
}

}  // namespace

Tally::Tally(std::vector<UsageKey> keys, Window window, const TimeZone& zone, const Dictionary& dictionary,
             Pricer* pricer, bool with_peaks)
    : m_keys(std::move(keys)),
      m_zone(zone),
      m_dictionary(dictionary),
      m_with_peaks(with_peaks),
      m_by_gpu(std::ranges::count(m_keys, UsageKey::gpu) > 0),
      m_by_place(m_by_gpu || std::ranges::count(m_keys, UsageKey::node) > 0),
      m_cuts(cuts_in(window, m_keys, zone)) {
    if (pricer != nullptr) {
        m_costs.emplace(*pricer, dictionary);
    }
    if (std::ranges::all_of(m_keys, [](UsageKey key) { return key >= UsageKey::day; })) {
        m_series_by_values[std::vector<NameId>(m_keys.size())] = add_series({});
    }
}

uint32_t Tally::add_series(const Series& series) {
    m_series.push_back(series);
    const size_t cells = m_series.size() * (m_cuts.size() - 1);
    if (cells > k_max_cells) {
        throw InputError("report_would_pass_limit_5"_msg);
    }
    m_cells.resize(cells);
    m_changes.resize(m_with_peaks ? cells : 0);
    return static_cast<uint32_t>(m_series.size() - 1);
}

uint32_t Tally::series_for_labels(uint32_t labels) {
    const Labels& ids = m_dictionary.labels()[labels];
    std::vector<NameId> values;
    for (const UsageKey key : m_keys) {
        values.push_back(label_for(key, ids));
    }
    const auto [known, is_new] = m_series_by_values.try_emplace(std::move(values));
    if (is_new) {
        known->second = add_series({ids});
    }
    return m_series_of_labels[labels] = known->second;
}

uint32_t Tally::series_at(uint32_t by_labels, NameId node, int index) {
    const uint64_t key =
        (uint64_t{by_labels} << 40U) | (uint64_t{node} << 13U) | static_cast<uint64_t>(index + 1);
    const auto [known, is_new] = m_series_by_place.try_emplace(key);
    if (is_new) {
        known->second = add_series({m_series[by_labels].labels, node, index});
    }
    return known->second;
}

// Rows come roughly in order of time, so the last bucket is nearly always right.
inline size_t Tally::bucket_of(uint32_t time) {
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
        cell.add_measure(slice, to - from);
        if (m_by_gpu) {
            cell.add_whole_card(slice, to - from);
        }
        return;
    }
    const double gpus = row.gpus * part;
    if (from == slice.from && to == slice.to) {
        cell.add(slice, slice.gpu_seconds * part, slice.cpu_seconds * part);
    } else {
        cell.add(slice, gpus * (to - from),
                 cpu_seconds(row.cpus * part, to - from, slice.row_length, slice.suspended()));
    }
    if (m_costs && !m_costs->add(cell_number, slice, part, from, to)) {
        cell.traits |= Slice::unpriced;
    }
    if (m_with_peaks && to > from) {
        m_changes[cell_number].push_back({from, slice.job_serial, gpus, row.cpus * part});
        m_changes[cell_number].push_back({to, slice.job_serial, -gpus, -row.cpus * part});
    }
}

inline void Tally::add_to_series(uint32_t series, const Slice& slice, double part) {
    const size_t first_cell = series * (m_cuts.size() - 1);
    uint32_t from = slice.from;
    for (size_t bucket = bucket_of(from);; ++bucket) {
        const uint32_t to = std::min(slice.to, m_cuts[bucket + 1]);
        add_to_cell(first_cell + bucket, slice, part, from, to);
        if (to == slice.to) {
            return;
        }
        from = to;
    }
}

void Tally::add(std::span<const Slice> slices) {
    m_series_of_labels.resize(m_dictionary.labels().size(), k_no_series);
    const bool is_one_sum_a_series = needs_only_sums() && m_cuts.size() == 2;
    for (const Slice& slice : slices) {
        uint32_t series = m_series_of_labels[slice.labels];
        if (series == k_no_series) {
            series = series_for_labels(slice.labels);
        }
        if (is_one_sum_a_series && (slice.traits & Slice::measure) == 0) {
            m_cells[series].add(slice, slice.gpu_seconds, slice.cpu_seconds);
            continue;
        }
        const UsageRow& row = *slice.row;
        if (!m_by_gpu || row.index_bits == 0) {
            add_to_series(m_by_place ? series_at(series, row.node, -1) : series, slice, 1);
            continue;
        }
        for (uint32_t bits = row.index_bits; bits != 0; bits &= bits - 1) {
            add_to_series(series_at(series, row.node, row.first_index() + std::countr_zero(bits)), slice,
                          1.0 / std::popcount(row.index_bits));
        }
    }
}

size_t Tally::groups_in_use() const {
    return static_cast<size_t>(
        std::ranges::count_if(m_cells, [](const Cell& cell) { return cell.jobs > 0; }));
}

std::pair<double, double> Tally::peaks_of(std::span<Change> changes) {
    // Most jobs are one start and one end, in that order. All jobs together are partly in order, which suits
    // a merge.
    if (changes.size() > 2) {
        std::ranges::stable_sort(changes, [](const Change& a, const Change& b) { return a.time < b.time; });
    }
    std::pair<double, double> peaks;
    double gpus = 0;
    double cpus = 0;
    for (size_t i = 0; i < changes.size(); ++i) {
        gpus += changes[i].gpus;
        cpus += changes[i].cpus;
        // A job that starts as another ends does not overlap it.
        if (i + 1 == changes.size() || changes[i + 1].time != changes[i].time) {
            peaks = {std::max(peaks.first, gpus), std::max(peaks.second, cpus)};
        }
    }
    return peaks;
}

std::vector<Cents> Tally::costs() const {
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
    return m_costs->costs(m_cuts.size() - 1, ranks);
}

Usage Tally::usage_in(size_t cell_number) {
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
    usage.cost = has(Slice::unpriced) ? std::nullopt : std::optional(0.0);
    usage.measured_seconds = tidy(cell.figures.measured_seconds(m_by_gpu ? k_card_time : k_utilisation));
    usage.figures_are_estimates = cell.cut_seconds > k_most_cut_share * cell.measure_seconds;
    usage.figures = cell.figures.values();
    if (m_by_gpu) {
        usage.figures[k_utilisation] = cell.figures.card_utilisation();
    }
    usage.energy_seconds = tidy(cell.figures.measured_seconds(k_energy));
    if (m_with_peaks) {
        std::vector<Change> changes = std::move(m_changes[cell_number]);
        for (auto first = changes.begin(); first != changes.end();) {
            const auto last = std::find_if(first, changes.end(), [&](const Change& change) {
                return change.job_serial != first->job_serial;
            });
            const auto [gpus, cpus] = peaks_of({std::exchange(first, last), last});
            usage.summed_gpus += gpus;
            usage.summed_cpus += cpus;
        }
        std::tie(usage.peak_gpus, usage.peak_cpus) = peaks_of(changes);
        for (double* figure : {&usage.summed_gpus, &usage.summed_cpus, &usage.peak_gpus, &usage.peak_cpus}) {
            *figure = tidy(*figure);
        }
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
    return unit ? name_of(*unit, time, m_zone) : m_dictionary.name(label_for(key, series.labels));
}

std::vector<UsageGroup> Tally::groups(Time empty_from) {
    const bool only_calendar = std::ranges::all_of(m_keys, [](UsageKey key) { return key >= UsageKey::day; });
    const size_t buckets = m_cuts.size() - 1;
    const std::vector<Cents> cents = costs();
    std::vector<UsageGroup> groups;
    for (size_t cell = 0; cell < m_cells.size(); ++cell) {
        const Series& series = m_series[cell / buckets];
        const Window window{m_cuts[cell % buckets], m_cuts[cell % buckets + 1]};
        if (m_cells[cell].jobs == 0 && (!only_calendar || window.to <= empty_from)) {
            continue;
        }
        UsageGroup& group = groups.emplace_back();
        for (const UsageKey key : m_keys) {
            group.values.push_back(value_of(key, series, window.from));
        }
        group.window = window;
        group.node = m_dictionary.name(series.node);
        group.index = series.index < 0 ? std::nullopt : std::optional(series.index);
        group.usage = usage_in(cell);
        if (m_costs && group.usage.cost) {
            group.usage.cost = money_number(cents[cell]);
        }
    }
    return groups;
}

}  // namespace gpu_report
