// Runs flattened into fixed-size rows, which is what usage questions add up and the index stores.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "reporter/model/cause.h"
#include "reporter/model/row_columns.h"
#include "reporter/model/run.h"
#include "reporter/model/user_aliases.h"
#include "reporter/util/flat_map.h"

namespace gpu_report {

using NameId = uint32_t;  // 0 is the empty name

// What rows are filtered and grouped by. Few combinations occur, so each is stored once.
struct Labels {
    NameId cluster = 0;
    NameId user = 0;
    NameId group = 0;
    NameId account = 0;
    NameId partition = 0;
    NameId qos = 0;
    NameId state = 0;
    NameId type = 0;

    // Each name replaced by what `other_for` gives for it.
    template <typename OtherFor>
    Labels with_each(const OtherFor& other_for) const {
        return {other_for(cluster),   other_for(user), other_for(group), other_for(account),
                other_for(partition), other_for(qos),  other_for(state), other_for(type)};
    }
    bool operator==(const Labels&) const = default;
};

// Looking up the users, groups, accounts and nodes takes longest, since they are many.
enum class RowNames { all, for_prices };

class Dictionary {
public:
    Dictionary() : Dictionary({""}, {}) {}
    Dictionary(std::deque<std::string> names, std::vector<Labels> labels);
    // It can be large.
    Dictionary(const Dictionary&) = delete;
    Dictionary& operator=(const Dictionary&) = delete;
    Dictionary(Dictionary&&) = default;
    Dictionary& operator=(Dictionary&&) = default;
    ~Dictionary() = default;

    NameId add(const std::string& name);
    uint32_t add(const Labels& labels);
    // Those of a run, but for the type.
    Labels labels_of(const Run& run, RowNames names);
    // Labels whose names are in another dictionary.
    uint32_t add(Labels labels, const Dictionary& other);

    // Each set of labels keeps its number, so two can become equal.
    void rename_users(const UserAliases& aliases);

    const std::string& name(NameId id) const { return m_names[id]; }
    const std::deque<std::string>& names() const { return m_names; }
    const std::vector<Labels>& labels() const { return m_labels; }

    // The distinct, sorted values that one label has.
    std::vector<std::string> values_of(NameId Labels::*label) const;

private:
    std::deque<std::string> m_names;
    std::vector<Labels> m_labels;
    // Filled on first use: most queries add nothing.
    FlatMap<uint32_t> m_name_ids;
    FlatMap<uint32_t> m_label_ids;
    size_t m_names_hashed = 0;
    size_t m_labels_hashed = 0;
    Labels m_last;
};

// A holding, a part of one, or one of its measures, with what nearly every query needs of it. All else is in
// named columns. The rows of a job are adjacent.
struct UsageRow {
    enum Flag : uint16_t {
        first_of_job = 1,
        of_gpu_job = 2,
        amount_unknown = 4,
        cpus_unknown = 8,
        evenly_split = 16,
        exact = 32,
        measure = 64,
        was_suspended = 128,
        first_of_run = 256,
        // Many whole jobs, squeezed into one second: `gpus` and `cpus` are their GPU-seconds and CPU-seconds,
        // their memory and billing are times seconds too, `index_bits` is their number, and `job` is one of
        // them.
        summed = 512,
        launch_failed = 1024,
        state_inferred = 2048,
    };

    uint32_t start = 0;
    uint32_t end = 0;
    JobId job = 0;
    uint32_t labels = 0;
    double gpus = 0;
    double cpus = 0;
    NameId node = 0;
    // Bit i stands for GPU first_index() + i. None is set if the indices are unknown.
    uint32_t index_bits = 0;
    uint32_t position = 0;  // of its values in the columns
    uint8_t index_group = 0;
    uint8_t ending_code = 0;
    uint16_t flags = 0;

    static constexpr int k_indices_a_row = 32;
    static constexpr unsigned k_cause_shift = 12;  // the flags' highest bits hold the run's own cause

    int first_index() const { return index_group * k_indices_a_row; }
    Ending ending() const { return static_cast<Ending>(ending_code); }
    Cause cause() const { return static_cast<Cause>(flags >> k_cause_shift); }
    uint32_t jobs() const { return has(summed) ? index_bits : 1; }
    bool has(Flag flag) const { return (flags & flag) != 0; }
};
static_assert(sizeof(UsageRow) == 48, "the index stores rows as they are, so add a column instead");

// A column can be shorter than its rows, and holds NaN where a row has no value.
struct RowColumns : std::array<std::span<const double>, k_column_count> {
    std::optional<double> value(size_t column, const UsageRow& row) const {
        const std::span<const double> values = (*this)[column];
        return row.position < values.size() && !std::isnan(values[row.position])
                   ? std::optional(values[row.position])
                   : std::nullopt;
    }
};

// Rows may be copied, reordered or left out, and still find their values.
struct RowBatch : std::span<const UsageRow> {
    RowColumns columns;
};

// Holds rows and their columns.
class RowTable {
public:
    UsageRow& add(const UsageRow& row);
    // For the row that was added last.
    void set(size_t column, std::optional<double> value);
    void add(const RowBatch& batch);
    void clear();

    RowBatch batch() const;

    std::vector<UsageRow> rows;

private:
    std::array<std::vector<double>, k_column_count> m_columns;
    uint32_t m_used_columns = 0;  // a bit for each
    uint32_t m_added = 0;
};

// Calls `use` with the rows of each job.
void for_each_job(std::span<const UsageRow> rows, const std::function<void(std::span<const UsageRow>)>& use);

// Calls `use` with the holdings with which each run began. Where Slurm has told neither the wait nor the time
// limit of a requeued job's later run, that is left out. The rows must not be summed ones.
void for_each_run(const RowBatch& rows, const std::function<void(std::span<const UsageRow>)>& use);
double gpus_in(std::span<const UsageRow> rows);

void append_rows(std::span<const Run> runs, Dictionary& dictionary, RowTable& table,
                 RowNames names = RowNames::all);

}  // namespace gpu_report
