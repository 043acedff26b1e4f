#include "reporter/accounting/totals/slicer.h"

#include <algorithm>
#include <utility>

#include "reporter/util/display_text.h"
#include "reporter/util/radix_sort.h"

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
    return (row.has(UsageRow::cpus_unknown) ? Slice::cpus_unknown : Slice::cpus_known) |
           (is_open(row.ending()) ? Slice::provisional : 0U);
}

}  // namespace

Slicer::Slicer(const UsageFilter& filter, Window window, const UsageContext& context,
               const Dictionary& dictionary)
    : m_filter(filter),
      m_window(window),
      m_context(context),
      m_dictionary(dictionary),
      m_nodes(filter.nodes) {
    if (!context.prices.prices.empty()) {
        m_pricer.emplace(context, dictionary);
    }
}

std::vector<Time> Slicer::cuts() const {
    std::vector<Time> times = m_pricer ? m_context.prices.changes() : std::vector<Time>{};
    if (!m_filter.accounts.empty()) {
        std::ranges::copy(m_context.site().moves(), std::back_inserter(times));
    }
    std::erase_if(times, [&](Time time) { return !m_window.overlaps(time, time); });
    return times;
}

void Slicer::take(const Slicer& other) {
    m_doubts.add(other.m_doubts);
    m_cpus_unknown.add(other.m_cpus_unknown);
    m_evenly_split.add(other.m_evenly_split);
}

Coverage Slicer::coverage(const History& history) const {
    Coverage found = history.coverage(m_window, m_filter.clusters, m_context.open_runs);
    found.jobs = m_doubts;
    return found;
}

RowSelection Slicer::selection(MeasureRows measures) const {
    RowSelection selection;
    selection.window = m_window;
    selection.cpu_jobs_too = m_filter.cpu_jobs_too;
    selection.measures = measures;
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

std::vector<Window> Slicer::times_in_accounts(const Labels& labels) const {
    const Site& site = m_context.site();
    std::vector<Window> times;
    auto move = std::ranges::upper_bound(site.moves(), m_window.from);
    for (Time from = m_window.from; from < m_window.to;) {
        const Time to = move == site.moves().end() ? m_window.to : std::min(*move++, m_window.to);
        if (std::ranges::any_of(m_filter.accounts, [&](const std::string& wanted) {
                return site.is_within(m_dictionary.name(labels.cluster), m_dictionary.name(labels.account),
                                      wanted, from);
            })) {
            (times.empty() || times.back().to < from ? times.emplace_back(Window{from, to}) : times.back())
                .to = to;
        }
        from = to;
    }
    return times;
}

Slicer::Verdict Slicer::verdict_on(uint32_t labels) {
    if (!m_filter.picks_jobs() && m_filter.clusters.empty() && m_filter.types.empty()) {
        return Verdict::yes;
    }
    const Labels& ids = m_dictionary.labels()[labels];
    if (!passes(ids)) {
        return Verdict::no;
    }
    std::vector<Window> times = m_filter.accounts.empty() ? std::vector{m_window} : times_in_accounts(ids);
    if (times.empty() || times.front() == m_window) {
        return times.empty() ? Verdict::no : Verdict::yes;
    }
    m_times_by_labels[labels] = std::move(times);
    return Verdict::partly;
}

[[gnu::noinline]] Slicer::Verdict Slicer::keep_verdict_on(uint32_t labels) {
    m_label_verdicts.resize(m_dictionary.labels().size());
    return m_label_verdicts[labels] = verdict_on(labels);
}

bool Slicer::passes(const Labels& labels) const {
    const auto name = [&](NameId id) -> const std::string& { return m_dictionary.name(id); };
    // Unlike the other names, those of users can differ by letter case alone.
    return (m_filter.users.empty() || std::ranges::count(m_filter.users, name(labels.user)) > 0) &&
           is_selected(m_filter.clusters, name(labels.cluster)) &&
           is_selected(m_filter.partitions, name(labels.partition)) &&
           is_selected(m_filter.qos, name(labels.qos)) && is_selected(m_filter.states, name(labels.state)) &&
           is_selected(m_filter.types, type_name(name(labels.type))) && in_groups(labels);
}

bool Slicer::node_passes(NameId node) {
    if (node >= m_node_verdicts.size()) {
        m_node_verdicts.resize(m_dictionary.names().size());
    }
    Verdict& verdict = m_node_verdicts[node];
    if (verdict == Verdict::open) {
        verdict = m_nodes.selects(m_dictionary.name(node)) ? Verdict::yes : Verdict::no;
    }
    return verdict == Verdict::yes;
}

void Slicer::note(JobCount& count, uint32_t& last_serial, const UsageRow& row) const {
    if (std::exchange(last_serial, m_serial) != m_serial) {
        count.add({row.jobs(), row.job});
    }
}

bool Slicer::lacks_what_prices_need(const UsageRow& row) const {
    const Labels& labels = m_dictionary.labels()[row.labels];
    return labels.type == 0 || labels.state == 0 || row.has(UsageRow::state_inferred);
}

[[gnu::noinline]] uint8_t Slicer::note_doubts(const UsageRow& row, Window part) {
    uint8_t doubts = 0;
    const auto doubt = [&](Doubt kind, bool applies) {
        if (applies) {
            doubts |= Certainty::bit(kind);
            note(m_doubts.of(kind), m_last_doubted.at(static_cast<size_t>(kind)), row);
        }
    };
    if (const auto of_end = doubt_about_end(row, m_context.open_runs)) {
        doubt(*of_end, true);
    }
    doubt(Doubt::unknown_gpus, row.has(UsageRow::amount_unknown));
    if (m_pricer && lacks_what_prices_need(row)) {
        const Rates& rates = m_pricer->rates_at(row.labels, part.from);
        doubt(Doubt::unknown_state, rates.doubts_state_of(row));
        doubt(Doubt::unknown_type, rates.type_is_in_doubt && row.gpus > 0);
    }
    for (const auto& [count, flag] : {std::pair(&m_cpus_unknown, UsageRow::cpus_unknown),
                                      std::pair(&m_evenly_split, UsageRow::evenly_split)}) {
        if (row.has(flag)) {
            note(*count, count->last_serial, row);
        }
    }
    return doubts;
}

void Slicer::add_part(const UsageRow& row, Time end, Window window) {
    const auto from = static_cast<uint32_t>(std::max<Time>(row.start, window.from));
    const auto to = static_cast<uint32_t>(std::min(end, window.to));
    const auto length = static_cast<uint32_t>(end - row.start);
    const auto billing = m_columns.value(k_billing_column, row);
    Slice& slice = m_slices.emplace_back();
    slice.row = &row;
    slice.columns = &m_columns;
    slice.from = from;
    slice.to = to;
    slice.labels = row.labels;
    slice.job_serial = m_serial;
    slice.traits = traits_of(row) | (billing ? 0U : Slice::billing_unknown);
    slice.row_length = length;
    slice.jobs = row.jobs();
    slice.gpu_seconds = row.gpus * (to - from);
    slice.cpu_seconds = cpu_seconds(row.cpus, to - from, length, slice.suspended());
    slice.billing_seconds = billing.value_or(0) * (to - from);
    slice.doubts =
        !row.has(UsageRow::measure) && (!is_plain(row) || (m_pricer && lacks_what_prices_need(row)))
            ? note_doubts(row, {from, to})
            : uint8_t{0};
}

template <typename Use>
void Slicer::for_each_part(const UsageRow& row, const Use& use) {
    const Time end = m_context.open_runs.end_of(row.ending(), row.start, row.end);
    if (!m_window.overlaps(row.start, end) || (!m_filter.cpu_jobs_too && !row.has(UsageRow::of_gpu_job))) {
        return;
    }
    const bool is_judged =
        row.labels < m_label_verdicts.size() && m_label_verdicts[row.labels] != Verdict::open;
    const Verdict verdict = is_judged ? m_label_verdicts[row.labels] : keep_verdict_on(row.labels);
    if (verdict == Verdict::no || (!m_filter.nodes.empty() && !node_passes(row.node)) ||
        (m_named_runs && !(m_named_runs->sieve.may_have(row.job) && is_of_named_run(row)))) {
        return;
    }
    if (verdict == Verdict::yes) {
        use(end, m_window);
        return;
    }
    for (const Window part : m_times_by_labels.at(row.labels)) {
        if (part.overlaps(row.start, end)) {
            use(end, part);
        }
    }
}

[[gnu::flatten]] bool Slicer::keeps(const UsageRow& row) {
    bool has_part = false;
    for_each_part(row, [&](Time, Window) { has_part = true; });
    return has_part;
}

std::vector<JobId> Slicer::find_jobs(History& history) const {
    struct Jobs {
        Slicer slicer;
        std::vector<JobId> ids = {};

        void add(const RowBatch& rows) {
            for (const UsageRow& row : rows) {
                if (slicer.keeps(row) && (ids.empty() || ids.back() != row.job)) {
                    ids.push_back(row.job);
                }
            }
        }
        void take(const Jobs& other) { ids.insert(ids.end(), other.ids.begin(), other.ids.end()); }
    };
    return history.add_up(selection(MeasureRows::none), Jobs{{m_filter, m_window, m_context, m_dictionary}})
        .ids;
}

void Slicer::find_named_runs(History& history) {
    if (m_filter.job_names.empty()) {
        return;
    }
    std::vector<JobId> ids = find_jobs(history);
    history.narrow_by_name(ids, m_window, [&](const std::string& name) {
        return is_job_name_selected(m_filter.job_names, name);
    });
    sort_and_drop_repeats(ids);
    NamedRuns& named = *(m_named_runs = std::make_shared<NamedRuns>());
    history.read_runs(ids, [&](const std::vector<Run>& runs) {
        for (auto run = runs.begin(); run != runs.end(); ++run) {
            const auto next = std::find_if(
                run + 1, runs.end(), [&](const Run& other) { return other.job.cluster == run->job.cluster; });
            if (is_job_name_selected(m_filter.job_names, run->job.name)) {
                const Window time{run->start.value_or(0),
                                  next == runs.end() ? k_max_time : next->start.value_or(next->end)};
                named.sieve.add(run->job.id);
                named.by_job.emplace(run->job.id, std::pair(run->job.cluster, time));
            }
        }
    });
}

[[gnu::noinline]] bool Slicer::is_of_named_run(const UsageRow& row) const {
    const auto [first, last] = m_named_runs->by_job.equal_range(row.job);
    return std::any_of(first, last, [&](const auto& run) {
        const auto& [cluster, time] = run.second;
        return cluster == m_dictionary.name(m_dictionary.labels()[row.labels].cluster) &&
               row.start >= time.from && (row.start < time.to || time.length() == 0);
    });
}

[[gnu::flatten]] std::span<const Slice> Slicer::slice(const RowBatch& rows) {
    m_columns = rows.columns;
    m_open_slices.resize(m_cuts.empty() ? 0 : m_dictionary.labels().size());
    m_slices_before += static_cast<uint32_t>(m_slices.size());
    m_slices.clear();
    // The bucket in which jobs are being combined, and the number of the first slice made in it.
    Window bucket;
    uint32_t first_open = m_slices_before;
    for (size_t i = 0; i < rows.size(); ++i) {
        const UsageRow& row = rows[i];
        const bool can_combine = !m_cuts.empty() && is_plain(row) && row.has(UsageRow::first_of_job) &&
                                 row.has(UsageRow::of_gpu_job) &&
                                 (i + 1 == rows.size() || rows[i + 1].has(UsageRow::first_of_job));
        const auto is_inside = [&] { return row.start >= bucket.from && row.end < bucket.to; };
        if (can_combine && is_inside() && m_open_slices[row.labels] >= first_open) {
            Slice& slice = m_slices[m_open_slices[row.labels] - m_slices_before];
            slice.gpu_seconds += row.gpus * (row.end - row.start);
            slice.cpu_seconds += row.cpus * (row.end - row.start);
            const auto billing = m_columns.value(k_billing_column, row);
            slice.billing_seconds += billing.value_or(0) * (row.end - row.start);
            slice.traits |= billing ? 0U : Slice::billing_unknown;
            slice.jobs += row.jobs();
            continue;
        }
        const auto number = m_slices_before + static_cast<uint32_t>(m_slices.size());
        m_serial += row.flags & UsageRow::first_of_job;
        for_each_part(row, [&](Time end, Window part) { add_part(row, end, part); });
        if (!can_combine || m_slices_before + m_slices.size() == number) {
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
    if (m_cpus_unknown.any()) {
        warnings.push_back(m_cpus_unknown.describe("cpus_unknown_and_left_out"_msg));
    }
    if (m_evenly_split.any() && (by_place || !m_filter.nodes.empty())) {
        warnings.push_back(m_evenly_split.describe("only_total_gpus_known_and"_msg));
    }
}

}  // namespace gpu_report
