#pragma once

#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "reporter/accounting/totals/pricer.h"
#include "reporter/accounting/totals/usage_values.h"
#include "reporter/model/history.h"
#include "reporter/model/job_sieve.h"
#include "reporter/model/names.h"
#include "reporter/util/error.h"

namespace gpu_report {

// Applies a filter and a window to rows, and notes what is uncertain about those that pass.
class Slicer {
public:
    Slicer(const UsageFilter& filter, Window window, const UsageContext& context,
           const Dictionary& dictionary);

    // For a caller that needs only sums by labels and by the buckets between `cuts`. Jobs of one row that
    // have the same labels and lie in one bucket may then come as one slice, which is several times faster.
    void combine_within(std::vector<Time> cuts) { m_cuts = std::move(cuts); }

    // A job's name is not in its rows. So a filter on names needs this first, and rows that are not summed.
    void find_named_runs(History& history);

    // Of any name, in no order, and some more than once.
    std::vector<JobId> find_jobs(History& history) const;

    // Valid until the next call.
    std::span<const Slice> slice(const RowBatch& rows);

    // Whether it would give a slice, for a caller that adds up no time. No doubt is noted.
    bool keeps(const UsageRow& row);

    RowSelection selection(MeasureRows measures) const;
    // What a copy has noted of other jobs.
    void take(const Slicer& other);

    // Within the window, the times at which rows must be cut before they are summed.
    std::vector<Time> cuts() const;

    // Of the window, and of the jobs that have passed so far.
    Coverage coverage(const History& history) const;
    const JobDoubts& doubts() const { return m_doubts; }
    // About what is not in the coverage. `by_place` is for answers that tell nodes apart.
    void add_warnings(bool by_place, Warnings& warnings) const;

private:
    struct Count : JobCount {
        uint32_t last_serial = 0;
    };

    // `partly` is for an account that moved into the filter or out of it.
    enum class Verdict : uint8_t { open, yes, no, partly };

    bool passes(const Labels& labels) const;
    bool in_groups(const Labels& labels) const;
    std::vector<Window> times_in_accounts(const Labels& labels) const;
    Verdict verdict_on(uint32_t labels);
    Verdict keep_verdict_on(uint32_t labels);
    bool node_passes(NameId node);
    bool is_of_named_run(const UsageRow& row) const;
    // Calls `use` with the row's end and with each window in which it counts.
    template <typename Use>
    void for_each_part(const UsageRow& row, const Use& use);
    void add_part(const UsageRow& row, Time end, Window window);
    void note(JobCount& count, uint32_t& last_serial, const UsageRow& row) const;
    bool lacks_what_prices_need(const UsageRow& row) const;
    uint8_t note_doubts(const UsageRow& row, Window part);

    const UsageFilter& m_filter;
    Window m_window;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    NameSet m_nodes;
    std::optional<Pricer> m_pricer;
    struct NamedRuns {
        JobSieve sieve;
        // The cluster and the time of each, since ids come round again.
        std::unordered_multimap<JobId, std::pair<std::string, Window>> by_job;
    };
    std::shared_ptr<NamedRuns> m_named_runs;
    std::map<uint32_t, std::vector<Window>> m_times_by_labels;
    std::vector<Verdict> m_label_verdicts;
    std::vector<Verdict> m_node_verdicts;
    mutable std::map<NameId, bool> m_is_member;
    RowColumns m_columns;
    std::vector<Slice> m_slices;
    std::vector<Time> m_cuts;
    std::vector<uint32_t> m_open_slices;  // by labels: the number of the last slice that can take more
    uint32_t m_slices_before = 1;         // so that no number is used twice
    uint32_t m_serial = 0;
    JobDoubts m_doubts;
    std::array<uint32_t, k_doubt_names.size()> m_last_doubted{};
    Count m_cpus_unknown;
    Count m_evenly_split;
};

// Calls `use` with the rows and the slices of each run that has any. A summed row, or a combined slice, comes
// as one run.
template <typename Use>
void for_each_sliced_run(const RowBatch& rows, std::span<const Slice> slices, const Use& use) {
    const UsageRow* const end = rows.data() + rows.size();
    RowBatch run = rows;
    for (auto slice = slices.begin(); slice != slices.end();) {
        const UsageRow* first = slice->row;
        while (first != rows.data() && !first->has(UsageRow::first_of_run)) {
            --first;
        }
        const UsageRow* last = slice->row + 1;
        while (last != end && !last->has(UsageRow::first_of_run)) {
            ++last;
        }
        const auto first_slice = slice++;
        while (slice != slices.end() && slice->row < last) {
            ++slice;
        }
        static_cast<std::span<const UsageRow>&>(run) = {first, last};
        use(run, std::span(first_slice, slice));
    }
}

}  // namespace gpu_report
