// sacct's columns, and what one row of them says.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reporter/messages/message.h"
#include "reporter/util/time_zone.h"
#include "spank/record/record.h"

namespace gpu_report {

enum class SacctColumn {
    job_id,
    job_id_raw,
    cluster,
    user,
    uid,
    group,
    account,
    partition,
    qos,
    state,
    submit,
    eligible,
    start,
    end,
    elapsed,
    elapsed_raw,
    suspended,
    time_limit,
    time_limit_raw,
    node_list,
    tres,
    gres,
    cpus,
    restarts,
    exit_code,
    total_cpu,
    max_rss,
    tasks,
    usage,
    name,
    free_text,   // unused, and may hold anything
    other_list,  // unused, and may hold commas
    other,
};

SacctColumn sacct_column_named(std::string_view name);

// Whether a value could be in that column. This is how a row with stray delimiters is lined up.
bool fits_column(SacctColumn column, std::string_view value);

// A row's values by column; absent where there is no such column.
class SacctRow {
public:
    void set(SacctColumn column, std::string_view value) {
        m_values[static_cast<size_t>(column)] = value;
        m_is_set[static_cast<size_t>(column)] = true;
    }
    std::optional<std::string_view> get(SacctColumn column) const {
        return m_is_set[static_cast<size_t>(column)] ? std::optional(text(column)) : std::nullopt;
    }
    std::string_view text(SacctColumn column) const { return m_values[static_cast<size_t>(column)]; }

private:
    static constexpr size_t k_columns = static_cast<size_t>(SacctColumn::other) + 1;

    std::array<std::string_view, k_columns> m_values;
    std::bitset<k_columns> m_is_set;
};

struct SacctJob {
    enum class Kind { job, step, never_started, unreadable };

    Kind kind = Kind::job;
    // A run record without id, time and source. If it has no end, `seen` is set where Elapsed tells it.
    Record record;
    Message problem;
    StepUse use;  // what the row itself tells; that of a job has the sum of its steps' CPU time
    std::optional<StepUse> use_of_steps;
    // Of a step that srun started. Of a job, the lowest of its steps that were listed.
    std::optional<uint32_t> step_number;
    // The times and Elapsed differ by the hour of a clock change, so the file is from another zone.
    bool zone_is_suspect = false;
    // The id up to any point, as in 1234 or 1234_7.
    std::string written_id;
    // The id is a step's, or else a job's that a spreadsheet has saved as a number.
    bool id_has_point = false;
};

// Every value must fit its column. `zone` is that of the times that name none. `job` must be new.
void read_sacct_row(const SacctRow& row, const TimeZone& zone, SacctJob& job);

}  // namespace gpu_report
