#include "reporter/accounting/totals/charges.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "reporter/util/flat_map.h"
#include "reporter/accounting/totals/label_combinations.h"

namespace gpu_report {
namespace {

class ChargeSums {
public:
    ChargeSums(const ChargeQuery& query, const UsageContext& context, const Dictionary& dictionary)
        : m_cuts(query.cuts),
          m_keeps_jobs_apart(query.keeps_jobs_apart),
          m_context(context),
          m_dictionary(dictionary),
          m_pricer(context, dictionary) {}

    // `person` is the same for the slices of one user in one account of one cluster.
    void add(const Slice& slice, uint32_t person) {
        const UsageRow& row = *slice.row;
        auto end = std::ranges::upper_bound(m_cuts, Time{slice.from});
        for (uint32_t from = slice.from;; ++end) {
            const auto to = static_cast<uint32_t>(std::min<Time>(slice.to, *end));
            Charge& charge = charge_for(row, person, *(end - 1));
            if (!row.has(UsageRow::measure)) {
                charge.used.add(charge.rates.weigh(Quantities::of(slice, from, to)));
                add_doubts(slice, charge.doubts);
            } else if (const auto idle = slice.value(column_of_figure(k_idle_time))) {
                charge.measured_seconds += row.gpus * (to - from);
                charge.idle_seconds += row.gpus * (to - from) * *idle;
            }
            if ((from = to) == slice.to) {
                const Time cap = m_context.open_runs.cap(row.ending(), row.end);
                if ((slice.traits & Slice::provisional) != 0 && cap > to && to == m_context.open_runs.now) {
                    const Quantities a_second{{{row.gpus, row.cpus, slice.value(k_memory_column).value_or(0),
                                                slice.value(k_billing_column).value_or(0)}}};
                    charge.running.emplace_back(charge.rates.weigh(a_second),
                                                row.ending() == Ending::unlimited ? k_max_time : cap);
                }
                return;
            }
        }
    }

    std::vector<Charge> take() { return std::move(m_charges); }

private:
    void add_doubts(const Slice& slice, JobDoubts& doubts) {
        for (size_t doubt = 0; slice.doubts >> doubt != 0; ++doubt) {
            if ((slice.doubts & Certainty::bit(doubt)) != 0) {
                const bool is_new =
                    std::exchange(m_last_doubted.at(doubt), slice.job_serial) != slice.job_serial;
                doubts.at(doubt).add({is_new ? slice.jobs : 0, slice.row->job});
            }
        }
    }

    const std::string& parents_of(const Labels& ids, Time time) {
        const Site& site = m_context.site();
        const auto [entry, is_new] = m_parents.try_emplace(
            {ids.cluster, ids.account, std::ranges::upper_bound(site.moves(), time) - site.moves().begin()});
        if (is_new) {
            const auto lineage =
                site.lineage(m_dictionary.name(ids.cluster), to_lower(m_dictionary.name(ids.account)), time);
            std::for_each(lineage.rbegin(), lineage.rend() - 1,
                          [&, &parents = entry->second](const std::string& name) { parents += name + "\n"; });
        }
        return entry->second;
    }

    Charge& charge_for(const UsageRow& row, uint32_t person, Time from) {
        const JobId job = m_keeps_jobs_apart ? row.job : 0;
        const uint64_t flags = (row.has(UsageRow::launch_failed) ? 1U : 0U) | (row.has(UsageRow::state_inferred) ? 2U : 0U);
        const Rates& rates = m_pricer.rates_at(row.labels, from);
        // Labels that differ only in what neither a price nor a statement goes by count as one.
        const uint32_t place = number_in(
            m_places, {static_cast<uint64_t>(from) << 32U | person,
                       uint64_t{job} << 32U | uint64_t{rates.number} << 2U | flags});
        if (place == m_charges.size()) {
            const Labels& ids = m_dictionary.labels()[row.labels];
            const auto name = [&](NameId id) { return std::string_view(m_dictionary.name(id)); };
            const std::string_view why_not = !rates.spares(row)                 ? ""
                                             : row.has(UsageRow::launch_failed) ? k_failed_launch
                                             : rates.state_is_not_charged       ? name(ids.state)
                                                                                : k_unknown_requeue;
            m_charges.push_back({name(ids.cluster), name(ids.account), name(ids.user), name(ids.type),
                                 why_not, parents_of(ids, from), from, job, rates});
        }
        return m_charges[place];
    }

    std::vector<Time> m_cuts;
    bool m_keeps_jobs_apart;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    Pricer m_pricer;
    std::map<std::tuple<NameId, NameId, ptrdiff_t>, std::string> m_parents;
    FlatMap<uint32_t> m_places;
    std::array<uint32_t, k_doubt_names.size()> m_last_doubted{};
    std::vector<Charge> m_charges;
};

}  // namespace

std::vector<Charge> find_charges(History& history, ChargeQuery query, const UsageContext& context) {
    const Window window{std::ranges::min(query.cuts), std::ranges::max(query.cuts)};
    if (window.length() <= 0) {
        return {};
    }
    UsageFilter everything;
    everything.cpu_jobs_too = true;
    const Dictionary& names = history.dictionary();
    Slicer slicer(everything, window, context, names);
    std::ranges::copy(slicer.cuts(), std::back_inserter(query.cuts));
    std::ranges::copy_if(context.site().moves(), std::back_inserter(query.cuts),
                         [&](Time move) { return window.overlaps(move, move); });
    query.cuts = distinct(std::move(query.cuts));
    RowSelection selection = slicer.selection(MeasureRows::joined);
    selection.sums_between = query.keeps_jobs_apart ? std::vector<Time>{} : query.cuts;
    ChargeSums sums(query, context, names);
    LabelCombinations people({UsageKey::cluster, UsageKey::user, UsageKey::account}, names);
    std::vector<bool> wanted;
    history.scan(selection, [&](const RowBatch& rows) {
        for (const Slice& slice : slicer.slice(rows)) {
            const uint32_t person = people.of(slice.labels);
            if (person == wanted.size()) {
                const Labels& ids = people.first_of(person);
                wanted.push_back(!query.is_wanted ||
                                 query.is_wanted(names.name(ids.cluster), names.name(ids.account), names.name(ids.user)));
            }
            if (wanted[person]) {
                sums.add(slice, person);
            }
        }
    });
    return sums.take();
}

std::vector<std::string> names_in_parents(std::string_view parents) {
    const auto names = split(parents, "\n");
    return {names.begin(), names.end() - 1};
}

JobDoubts doubts_of(const Charges& charges) {
    JobDoubts doubts;
    std::ranges::for_each(charges, [&](const Charge* charge) { doubts.add(charge->doubts); });
    return doubts;
}

std::vector<ChargeLine> lines_of(const Charges& charges) {
    std::map<std::tuple<std::string_view, std::string_view, std::string_view, Resource, std::string_view,
                        const Price*>,
             ChargeLine>
        by_key;
    for (const Charge* charge : charges) {
        for (const Resource resource : k_resources) {
            const Price* price = charge->rates.prices.of(resource);
            const double quantity = charge->used.known.of(resource);
            const bool is_unknown = price == nullptr ? charge->used.has_unknown_part.of(resource)
                                                     : charge->rates.lacks_amount(charge->used, resource);
            const bool needs_price = resource == Resource::gpu && charge->rates.needs_gpu_price();
            if ((price == nullptr && !needs_price) || (quantity <= 0 && !is_unknown)) {
                continue;
            }
            const std::string_view type = resource == Resource::gpu ? charge->type : "";
            ChargeLine& line =
                by_key
                    .try_emplace(
                        {charge->account, charge->cluster, charge->parents, resource, type, price},
                        ChargeLine{charge->cluster, charge->account, charge->parents, resource, type, price})
                    .first->second;
            line.quantity += quantity;
            line.by_user[charge->user] += quantity;
            line.has_unknown_part = line.has_unknown_part || is_unknown;
        }
    }
    std::vector<ChargeLine> lines;
    for (auto& [key, line] : by_key) {
        lines.push_back(std::move(line));
    }
    return lines;
}

}  // namespace gpu_report
