#include "reporter/reports/totals/slicer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

bool is_plain(const UsageRow& row) {
    constexpr uint16_t k_doubts = UsageRow::amount_unknown | UsageRow::cpus_unknown | UsageRow::evenly_split |
                                  UsageRow::measure | UsageRow::was_suspended;
    return row.ending() == Ending::recorded && (row.flags & k_doubts) == 0;
}

uint32_t traits_of(const UsageRow& row) {
    if (row.has(UsageRow::measure)) {
        return Slice::measure;
    }
    return (row.has(UsageRow::amount_unknown) ? Slice::gpus_unknown : 0U) |
           (row.has(UsageRow::cpus_unknown) ? Slice::cpus_unknown : Slice::cpus_known) |
           (is_open(row.ending()) ? Slice::provisional : 0U);
}

}  // namespace

Slicer::Slicer(const UsageFilter& filter, Window window, const UsageContext& context,
               const Dictionary& dictionary)
    : m_filter(filter),
      m_window(window),
      m_context(context),
      m_dictionary(dictionary),
      m_nodes(filter.nodes) {}

RowSelection Slicer::selection() const {
    RowSelection selection;
    selection.window = m_window;
    selection.cpu_jobs_too = m_filter.cpu_jobs_too;
    if (!m_filter.users.empty()) {
        selection.wants_user = [&users = m_filter.users](const std::string& user) {
            return std::ranges::count(users, user) > 0;
        };
    }
    return selection;
}

bool Slicer::in_groups(const Labels& labels) const {
    if (m_filter.groups.empty() || is_selected(m_filter.groups, m_dictionary.name(labels.group))) {
        return true;
    }
    const auto [member, is_new] = m_is_member.try_emplace(labels.user);
    if (is_new) {
        member->second = std::ranges::any_of(
            m_context.groups_of(m_dictionary.name(labels.user)),
            [&](const std::string& group) { return is_selected(m_filter.groups, group); });
    }
    return member->second;
}

bool Slicer::in_accounts(const Labels& labels) const {
    return m_filter.accounts.empty() ||
           std::ranges::any_of(m_filter.accounts, [&](const std::string& wanted) {
               return m_context.site().is_within(m_dictionary.name(labels.cluster),
                                                 m_dictionary.name(labels.account), wanted);
           });
}

bool Slicer::passes(const Labels& labels) const {
    const auto name = [&](NameId id) -> const std::string& { return m_dictionary.name(id); };
    // Unlike the other names, those of users can differ by letter case alone.
    return (m_filter.users.empty() || std::ranges::count(m_filter.users, name(labels.user)) > 0) &&
           is_selected(m_filter.clusters, name(labels.cluster)) &&
           is_selected(m_filter.partitions, name(labels.partition)) &&
           is_selected(m_filter.qos, name(labels.qos)) && is_selected(m_filter.states, name(labels.state)) &&
           is_selected(m_filter.types, type_name(name(labels.type))) && in_accounts(labels) &&
           in_groups(labels);
}

bool Slicer::node_passes(NameId node) {
    m_node_verdicts.resize(m_dictionary.names().size());
    Verdict& verdict = m_node_verdicts[node];
    if (verdict == Verdict::open) {
        verdict = m_nodes.selects(m_dictionary.name(node)) ? Verdict::yes : Verdict::no;
    }
    return verdict == Verdict::yes;
}

void Slicer::note_doubts(const UsageRow& row) {
    const auto note = [&](JobCount& count, bool applies) {
        if (applies && std::exchange(count.last_serial, m_serial) != m_serial) {
            count.jobs += row.jobs();
            count.first = std::min(count.first, row.job);
        }
    };
    note(m_capped, m_context.open_runs.has_lost_end(row.ending(), row.end));
    note(m_estimated, row.ending() == Ending::estimated);
    note(m_amount_unknown, row.has(UsageRow::amount_unknown));
    note(m_cpus_unknown, row.has(UsageRow::cpus_unknown));
    note(m_evenly_split, row.has(UsageRow::evenly_split));
    note(m_by_position, row.has(UsageRow::matched_by_position));
}

void Slicer::add(const UsageRow& row) {
    const Time end = m_context.open_runs.end_of(row.ending(), row.start, row.end);
    if (!m_window.overlaps(row.start, end) || (!m_filter.cpu_jobs_too && !row.has(UsageRow::of_gpu_job))) {
        return;
    }
    Verdict& verdict = m_label_verdicts[row.labels];
    if (verdict == Verdict::open) {
        verdict = passes(m_dictionary.labels()[row.labels]) ? Verdict::yes : Verdict::no;
    }
    if (verdict == Verdict::no || (!m_filter.nodes.empty() && !node_passes(row.node))) {
        return;
    }
    if (!is_plain(row)) {
        note_doubts(row);
    }
    const auto from = static_cast<uint32_t>(std::max<Time>(row.start, m_window.from));
    const auto to = static_cast<uint32_t>(std::min(end, m_window.to));
    const auto length = static_cast<uint32_t>(end - row.start);
    Slice& slice = m_slices.emplace_back(Slice{&row, &m_columns, from, to, row.labels, m_serial,
                                               traits_of(row), length, row.jobs(), row.gpus * (to - from)});
    slice.cpu_seconds = cpu_seconds(row.cpus, to - from, length, slice.suspended());
}

std::span<const Slice> Slicer::slice(const RowBatch& rows) {
    m_columns = rows.columns;
    m_label_verdicts.resize(m_dictionary.labels().size());
    m_open_slices.resize(m_dictionary.labels().size());
    m_slices_before += static_cast<uint32_t>(m_slices.size());
    m_slices.clear();
    // The bucket in which jobs are being combined, and the number of the first slice made in it.
    Window bucket;
    uint32_t first_open = m_slices_before;
    for (size_t i = 0; i < rows.size(); ++i) {
        const UsageRow& row = rows[i];
        const bool can_combine = is_plain(row) && row.has(UsageRow::first_of_job) &&
                                 row.has(UsageRow::of_gpu_job) &&
                                 (i + 1 == rows.size() || rows[i + 1].has(UsageRow::first_of_job));
        const auto is_inside = [&] { return row.start >= bucket.from && row.end < bucket.to; };
        if (const uint32_t open = m_open_slices[row.labels];
            can_combine && is_inside() && open >= first_open) {
            Slice& slice = m_slices[open - m_slices_before];
            slice.gpu_seconds += row.gpus * (row.end - row.start);
            slice.cpu_seconds += row.cpus * (row.end - row.start);
            slice.jobs += row.jobs();
            continue;
        }
        const auto number = m_slices_before + static_cast<uint32_t>(m_slices.size());
        m_serial += row.flags & UsageRow::first_of_job;
        add(row);
        if (!can_combine || m_cuts.empty() || m_slices_before + m_slices.size() == number) {
            continue;
        }
        if (const uint32_t from = m_slices.back().from; from < bucket.from || from >= bucket.to) {
            const auto end = std::ranges::upper_bound(m_cuts, Time{from});
            bucket = {*(end - 1), *end};
            first_open = number;
        }
        if (is_inside()) {
            m_open_slices[row.labels] = number;
        }
    }
    return m_slices;
}

void Slicer::add_warnings(bool by_place, Warnings& warnings) const {
    const auto warn = [&](const JobCount& count, std::string_view text) {
        if (count.jobs > 0) {
            warnings.push_back(fmt::format("{} ({}{}): {}", counted(count.jobs, "job"), count.first,
                                           count.jobs > 1 ? ", ..." : "", text));
        }
    };
    warn(m_capped, fmt::format("no end was recorded, so counting stops at the time limit or after {}; "
                               "`gpu-report sync` finds the true end",
                               format_duration(m_context.open_runs.max_open_run)));
    warn(m_estimated, "the true end was missed, so counting stops at the latest time that it can have been");
    warn(m_amount_unknown, "the GPU time is not fully known, so GPU-hours are a lower bound");
    warn(m_cpus_unknown, "the CPUs are unknown, and are left out of CPU-hours");
    warn(m_by_position, "readings were matched to GPUs by position, so utilisation can be another GPU's");
    if (by_place || !m_filter.nodes.empty()) {
        warn(m_evenly_split, "only the total of GPUs is known, and is split evenly among the nodes");
    }
}

}  // namespace gpu_report
