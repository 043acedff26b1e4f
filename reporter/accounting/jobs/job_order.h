// The orders that --sort takes. Runs are ranked by their rows, so that only those that are shown need be
// read.
#pragma once

#include <limits>
#include <memory>

#include "reporter/accounting/totals/slicer.h"

namespace gpu_report {

// A run's place in a list. Only tasks that are known by their array's id alone can have the same.
struct RunRank {
    double value = 0;
    uint32_t start = 0;
    JobId job = 0;

    auto operator<=>(const RunRank&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Figures go from the largest, and all else from the first. Runs of which it is unknown come last.
struct JobOrder {
    enum class Key {
        gpu_hours,
        cpu_hours,
        gpus,
        time,
        wait,
        cost,
        idle,
        start,
        end,
        job,
        user,
        account,
        state,
        name,
        any
    };

    Key key = Key::any;  // by start, or by end where that is unknown
    bool is_reversed = false;
    // If the key is a text: all that occur, in order.
    std::shared_ptr<const std::vector<std::string>> texts = {};

    // A key, perhaps after "-" or "+". Throws InputError, with the choices.
    static JobOrder parse(std::string_view text);
    // Null unless the key is a label.
    NameId Labels::*label() const;
    double place_of(std::string_view text) const;
    // If the largest come first, and the index knows where those are.
    std::optional<RunSize> run_size() const;
    // What makes it sort upwards.
    double value_in_order(std::optional<double> value) const;
};

// Keeps the first ranks of those that it is given.
class FirstRanks {
public:
    explicit FirstRanks(size_t most) : m_most(most) {}

    void add(const RunRank& rank) {
        ++m_given;
        if (rank.value <= m_worst_value) {
            keep(rank);
        }
    }
    void take(FirstRanks other);

    size_t given() const { return m_given; }
    std::vector<RunRank> sorted() &&;

private:
    void keep(const RunRank& rank);
    void trim();

    size_t m_most;
    size_t m_given = 0;
    double m_worst_value = std::numeric_limits<double>::infinity();
    std::vector<RunRank> m_ranks;
};

class RunRanker {
public:
    RunRanker(JobOrder order, const UsageContext& context, const Dictionary& dictionary);

    // Of one run, with at least one slice. Rows have no names, so that order needs `name`.
    RunRank rank_of(const RowBatch& rows, std::span<const Slice> slices, const std::string& name = {});
    void rank_runs(const RowBatch& rows, std::span<const Slice> slices, FirstRanks& ranks);

private:
    std::optional<double> value_of(const RowBatch& rows, std::span<const Slice> slices,
                                   const std::string& name);
    std::optional<double> cost_of(std::span<const Slice> slices);

    JobOrder m_order;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    Pricer m_pricer;
    std::vector<double> m_places;  // by labels; negative until it is looked up
};

// The most that the run held at once.
double most_gpus(const Run& run);

}  // namespace gpu_report
