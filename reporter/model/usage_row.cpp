#include "reporter/model/usage_row.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gpu_report {
namespace {

uint32_t stored(Time time) {
    return static_cast<uint32_t>(std::clamp<Time>(time, 0, k_max_time));
}

uint64_t hash_of(const std::string& name) {
    return std::hash<std::string>{}(name);
}

uint64_t hash_of(const Labels& labels) {
    // The table mixes it further.
    uint64_t hash = 0;
    for (const uint64_t two_names : std::bit_cast<std::array<uint64_t, 4>>(labels)) {
        hash = std::rotl(hash * 0x9E37'79B9'7F4A'7C15, 29) + two_names;
    }
    return hash;
}

// Adds the item if it is new. `numbers` is by hash and by turn among the items that have it.
template <typename Items, typename Item>
uint32_t place_among(Items& items, const Item& item, FlatMap<uint32_t>& numbers, size_t& hashed) {
    const auto find_or_note = [&](const Item& wanted, size_t number) {
        for (FlatMap<uint32_t>::Key key{0, hash_of(wanted)};; ++key.first) {
            const auto [known, is_new] = numbers.at(key);
            known = is_new ? static_cast<uint32_t>(number) : known;
            if (is_new || items[known] == wanted) {
                return known;
            }
        }
    };
    for (; hashed < items.size(); ++hashed) {
        find_or_note(items[hashed], hashed);
    }
    const uint32_t number = find_or_note(item, hashed);
    if (number == hashed) {
        items.push_back(item);
        ++hashed;
    }
    return number;
}

void append_measures(const UsageRow& blank, const Holding& holding, RowTable& table) {
    for (const Measure& measure : holding.measures) {
        UsageRow& row = table.add(blank);
        row.start = stored(measure.start);
        row.end = stored(measure.end);
        row.gpus = measure.gpus;
        row.flags |= UsageRow::measure;
        row.index_group = static_cast<uint8_t>(measure.index / UsageRow::k_indices_a_row);
        row.index_bits = holding.devices.empty() ? 0 : 1U << (measure.index % UsageRow::k_indices_a_row);
        for (size_t figure = 0; figure < k_figures.size(); ++figure) {
            table.set(column_of_figure(figure), measure.figures[figure]);
        }
    }
}

void append_holding(UsageRow row, const Run& run, const Holding& holding, RowTable& table) {
    row.start = stored(holding.start);
    row.end = stored(holding.end);
    row.ending_code = static_cast<uint8_t>(holding.ending);
    row.gpus = holding.gpus;
    row.cpus = holding.cpus.value_or(0);
    row.flags |= static_cast<uint16_t>(
        (holding.amount_known ? 0 : UsageRow::amount_unknown) | (holding.cpus ? 0 : UsageRow::cpus_unknown) |
        (holding.evenly_split ? UsageRow::evenly_split : 0) | (holding.exact ? UsageRow::exact : 0) |
        (holding.suspended > 0 ? UsageRow::was_suspended : 0));
    const auto group_of = [](const HeldGpu& gpu) { return gpu.index / UsageRow::k_indices_a_row; };
    int last_group = 0;
    for (const HeldGpu& gpu : holding.devices) {
        last_group = std::max(last_group, group_of(gpu));
    }
    for (int group = 0; group <= last_group; ++group) {
        uint32_t bits = 0;
        bool is_whole = true;
        for (const HeldGpu& gpu : holding.devices) {
            bits |= group_of(gpu) == group ? 1U << (gpu.index % UsageRow::k_indices_a_row) : 0;
            is_whole = is_whole && group_of(gpu) == group;
        }
        if (bits == 0 && !is_whole) {
            continue;
        }
        UsageRow& part = table.add(row);
        part.index_group = static_cast<uint8_t>(group);
        part.index_bits = bits;
        if (!is_whole) {
            const auto devices = static_cast<double>(holding.devices.size());
            part.gpus = row.gpus * std::popcount(bits) / devices;
            part.cpus = row.cpus * std::popcount(bits) / devices;
        }
        for (size_t column = 0; column < k_holding_columns.size(); ++column) {
            table.set(column, k_holding_columns[column].value_of(run, holding));
        }
        for (const auto& [column, whole] :
             {std::pair(k_memory_column, holding.memory_mib), {k_billing_column, holding.billing}}) {
            if (!is_whole && whole) {
                table.set(column, *whole * std::popcount(bits) / static_cast<double>(holding.devices.size()));
            }
        }
    }
}

}  // namespace

Dictionary::Dictionary(std::deque<std::string> names, std::vector<Labels> labels)
    : m_names(std::move(names)), m_labels(std::move(labels)) {}

[[gnu::noinline]] NameId Dictionary::add(const std::string& name) {
    return name.empty() ? 0 : place_among(m_names, name, m_name_ids, m_names_hashed);
}

uint32_t Dictionary::add(const Labels& labels) {
    return place_among(m_labels, labels, m_label_ids, m_labels_hashed);
}

Labels Dictionary::labels_of(const Run& run, RowNames names) {
    const auto set = [&](NameId& id, const std::string& text) { id = name(id) == text ? id : add(text); };
    set(m_last.cluster, run.job.cluster);
    if (names == RowNames::all) {
        set(m_last.user, run.job.user);
        set(m_last.group, run.job.group);
        set(m_last.account, run.job.account);
    } else {
        m_last.user = m_last.group = m_last.account = 0;
    }
    set(m_last.partition, run.job.partition);
    set(m_last.qos, run.job.qos);
    set(m_last.state, run.state);
    return m_last;
}

uint32_t Dictionary::add(Labels labels, const Dictionary& other) {
    return add(labels.with_each([&](NameId name) { return add(other.name(name)); }));
}

void Dictionary::rename_users(const UserAliases& aliases) {
    for (Labels& labels : m_labels) {
        if (aliases.next_after(name(labels.user)) != nullptr) {
            labels.user = add(aliases.present_name(name(labels.user)));
        }
    }
    m_label_ids.clear();
    m_labels_hashed = 0;
}

std::vector<std::string> Dictionary::values_of(NameId Labels::*label) const {
    std::vector<bool> seen(m_names.size());
    std::vector<std::string> values;
    for (const Labels& labels : m_labels) {
        if (const NameId id = labels.*label; id != 0 && !seen[id]) {
            seen[id] = true;
            values.push_back(m_names[id]);
        }
    }
    std::ranges::sort(values);
    return values;
}

UsageRow& RowTable::add(const UsageRow& row) {
    rows.push_back(row);
    rows.back().position = m_added++;
    return rows.back();
}

void RowTable::set(size_t column, std::optional<double> value) {
    if (value) {
        std::vector<double>& values = m_columns.at(column);
        if (values.size() + 1 != m_added) {
            values.resize(m_added - 1, NAN);
        }
        values.push_back(*value);
        m_used_columns |= 1U << column;
    }
}

void RowTable::add(const RowBatch& batch) {
    for (const UsageRow& row : batch) {
        add(row);
        for (size_t column = 0; column < k_column_count; ++column) {
            set(column, batch.columns.value(column, row));
        }
    }
}

void RowTable::clear() {
    rows.clear();
    for (; m_used_columns != 0; m_used_columns &= m_used_columns - 1) {
        m_columns[static_cast<size_t>(std::countr_zero(m_used_columns))].clear();
    }
    m_added = 0;
}

RowBatch RowTable::batch() const {
    RowBatch all{rows, {}};
    for (uint32_t used = m_used_columns; used != 0; used &= used - 1) {
        const auto column = static_cast<size_t>(std::countr_zero(used));
        all.columns[column] = m_columns[column];
    }
    return all;
}

void for_each_job(std::span<const UsageRow> rows, const std::function<void(std::span<const UsageRow>)>& use) {
    for (auto first = rows.begin(); first != rows.end();) {
        const auto last = std::find_if(first + 1, rows.end(),
                                       [](const UsageRow& row) { return row.has(UsageRow::first_of_job); });
        use({first, last});
        first = last;
    }
}

void for_each_run(const RowBatch& rows, const std::function<void(std::span<const UsageRow>)>& use) {
    std::vector<UsageRow> run;
    const auto finish = [&] {
        if (!run.empty()) {
            use(run);
        }
        run.clear();
    };
    for (const UsageRow& row : rows) {
        const bool has_same_start = !run.empty() && row.start == run.front().start;
        const bool begins_run = row.has(UsageRow::first_of_job) ||
                                (!has_same_start && (rows.columns.value(k_wait_column, row) ||
                                                     rows.columns.value(k_time_limit_column, row)));
        if (begins_run) {
            finish();
        }
        if (!row.has(UsageRow::measure) && (begins_run || has_same_start)) {
            run.push_back(row);
        }
    }
    finish();
}

double gpus_in(std::span<const UsageRow> rows) {
    double gpus = 0;
    for (const UsageRow& row : rows) {
        gpus += row.gpus;
    }
    return gpus;
}

[[gnu::flatten]] void append_rows(std::span<const Run> runs, Dictionary& dictionary, RowTable& table,
                                  RowNames names) {
    for (auto first = runs.begin(); first != runs.end();) {
        const auto last =
            std::find_if(first + 1, runs.end(), [](const Run& run) { return !run.continues_job; });
        const size_t first_row = table.rows.size();
        UsageRow row;
        row.job = first->job.id;
        row.flags = std::any_of(first, last, std::mem_fn(&Run::used_gpus)) ? UsageRow::of_gpu_job : 0;
        for (; first != last; ++first) {
            row.flags = static_cast<uint16_t>(
                (row.flags & UsageRow::of_gpu_job) | (first->launch_failed ? UsageRow::launch_failed : 0) |
                (first->state_is_inferred ? UsageRow::state_inferred : 0) |
                static_cast<int>(own_cause_of(*first)) << UsageRow::k_cause_shift);
            const size_t first_of_run = table.rows.size();
            Labels labels = dictionary.labels_of(*first, names);
            for (const Holding& holding : first->holdings) {
                labels.type = dictionary.add(holding.type);
                row.labels = dictionary.add(labels);
                row.node = names == RowNames::all ? dictionary.add(holding.node) : 0;
                append_holding(row, *first, holding, table);
                append_measures(row, holding, table);
            }
            table.rows.at(first_of_run).flags |= UsageRow::first_of_run;
        }
        table.rows.at(first_row).flags |= UsageRow::first_of_job;
    }
}

}  // namespace gpu_report
