#include "reporter/accounting/usage/departments.h"

#include <map>

namespace gpu_report {
namespace {

// The same names under the same numbers, which the rows' nodes refer to.
Dictionary names_of(History& history) {
    history.scan(RowSelection::nothing(), [](const RowBatch&) {});
    return {history.dictionary().names(), {}};
}

}  // namespace

HistoryByDepartment::HistoryByDepartment(History& whole, OpenRunLimits open_runs)
    : m_whole(whole), m_open_runs(open_runs), m_dictionary(names_of(whole)) {
    const Site& tree = whole.site();
    std::vector<Time> times{0};
    times.insert(times.end(), tree.moves().begin(), tree.moves().end());
    std::map<std::pair<NameId, NameId>, std::vector<std::pair<Time, NameId>>> by_account;
    for (Labels labels : whole.dictionary().labels()) {
        auto& departments = by_account[{labels.cluster, labels.account}];
        for (const Time time : departments.empty() ? std::span<const Time>(times) : std::span<const Time>()) {
            const NameId department =
                m_dictionary.add(tree.lineage(m_dictionary.name(labels.cluster),
                                              to_lower(m_dictionary.name(labels.account)), time)
                                     .back());
            if (departments.empty() || departments.back().second != department) {
                departments.emplace_back(time, department);
            }
        }
        std::vector<Era>& eras = m_eras.emplace_back();
        for (const auto& [from, department] : departments) {
            labels.user = department;
            eras.push_back({from, m_dictionary.add(labels)});
        }
    }
}

RowSelection HistoryByDepartment::with_moves(RowSelection selection) {
    if (std::vector<Time>& cuts = selection.sums_between; !cuts.empty()) {
        std::ranges::copy_if(site().moves(), std::back_inserter(cuts),
                             [&](Time move) { return selection.window.overlaps(move, move); });
        cuts = distinct(std::move(cuts));
    }
    return selection;
}

RowBatch HistoryByDepartment::relabel(const RowBatch& rows, std::vector<UsageRow>& made) const {
    made.clear();
    for (const UsageRow& row : rows) {
        const std::vector<Era>& eras = m_eras[row.labels];
        auto era = std::ranges::upper_bound(eras, Time{row.start}, {}, &Era::from) - 1;
        made.emplace_back(row).labels = era->labels;
        // A run that goes on as its account moves is cut there.
        while (++era != eras.end() && era->from < m_open_runs.end_of(row.ending(), row.start, row.end)) {
            if (made.back().has(UsageRow::was_suspended)) {
                const auto suspended =
                    static_cast<Seconds>(rows.columns.value(k_suspended_column, row).value_or(0));
                made.back().cpus = cpu_seconds(
                    row.cpus, 1, m_open_runs.end_of(row.ending(), row.start, row.end) - row.start, suspended);
                made.back().flags &= static_cast<uint16_t>(~UsageRow::was_suspended);
            }
            UsageRow rest = made.back();
            made.back().end = rest.start = static_cast<uint32_t>(era->from);
            made.back().ending_code = static_cast<uint8_t>(Ending::recorded);
            rest.flags &= static_cast<uint16_t>(~(UsageRow::first_of_job | UsageRow::first_of_run));
            made.emplace_back(rest).labels = era->labels;
        }
    }
    return {made, rows.columns};
}

void HistoryByDepartment::scan(const RowSelection& selection, const RowSink& sink) {
    std::vector<UsageRow> made;
    m_whole.scan(with_moves(selection), [&](const RowBatch& rows) { sink(relabel(rows, made)); });
}

void HistoryByDepartment::scan_in_lanes(const RowSelection& selection, const LaneSink& sink) {
    struct alignas(128) Lane : std::vector<UsageRow> {};
    std::array<Lane, k_lanes> made;
    m_whole.scan_in_lanes(with_moves(selection), [&](size_t lane, const RowBatch& rows) {
        sink(lane, relabel(rows, made.at(lane)));
    });
}

}  // namespace gpu_report
