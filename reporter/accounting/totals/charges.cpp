#include "reporter/accounting/totals/charges.h"

#include <algorithm>
#include <mutex>
#include <tuple>
#include <utility>

#include "reporter/accounting/totals/label_combinations.h"
#include "reporter/util/flat_map.h"

namespace gpu_report {
namespace {

class ChargeSums {
public:
    ChargeSums(const ChargeQuery& query, Slicer slicer, const UsageContext& context,
               const Dictionary& dictionary, std::mutex& asking)
        : m_query(query),
          m_slicer(std::move(slicer)),
          m_context(context),
          m_dictionary(dictionary),
          m_asking(asking),
          m_pricer(context, dictionary),
          m_people({UsageKey::cluster, UsageKey::user, UsageKey::account}, dictionary) {}

    void add(const RowBatch& rows) {
        for (const Slice& slice : m_slicer.slice(rows)) {
            if ((m_query.with_idle_time || (slice.traits & Slice::measure) == 0) && is_wanted(slice.labels)) {
                add(slice);
            }
        }
    }

    void take(ChargeSums other) {
        for (size_t i = 0; i < other.charges.size(); ++i) {
            const Charge& more = other.charges[i];
            Charge& charge = charge_for(other.m_first_rows[i], more.from);
            charge.doubts.add(more.doubts);
            charge.used.add(more.used);
            charge.measured_seconds += more.measured_seconds;
            charge.idle_seconds += more.idle_seconds;
            charge.running.insert(charge.running.end(), more.running.begin(), more.running.end());
        }
    }

    std::vector<Charge> charges;

private:
    bool is_wanted(uint32_t labels) {
        const uint32_t person = m_people.of(labels);
        while (m_wanted.size() <= person) {
            const Labels& ids = m_people.first_of(static_cast<uint32_t>(m_wanted.size()));
            const std::lock_guard lock(m_asking);
            m_wanted.push_back(!m_query.is_wanted || m_query.is_wanted(m_dictionary.name(ids.cluster),
                                                                       m_dictionary.name(ids.account),
                                                                       m_dictionary.name(ids.user)));
        }
        return m_wanted[person];
    }

    void add(const Slice& slice) {
        const UsageRow& row = *slice.row;
        auto end = std::ranges::upper_bound(m_query.cuts, Time{slice.from});
        for (uint32_t from = slice.from;; ++end) {
            const auto to = static_cast<uint32_t>(std::min<Time>(slice.to, *end));
            Charge& charge = charge_for(row, *(end - 1));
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

    Charge& charge_for(const UsageRow& row, Time from) {
        const JobId job = m_query.keeps_jobs_apart ? row.job : 0;
        const uint64_t flags =
            (row.has(UsageRow::launch_failed) ? 1U : 0U) | (row.has(UsageRow::state_inferred) ? 2U : 0U);
        const Rates& rates = m_pricer.rates_at(row.labels, from);
        // Labels that differ only in what neither a price nor a statement goes by count as one.
        const uint32_t place =
            number_in(m_places, {static_cast<uint64_t>(from) << 32U | m_people.of(row.labels),
                                 uint64_t{job} << 32U | uint64_t{rates.number} << 2U | flags});
        if (place == charges.size()) {
            const Labels& ids = m_dictionary.labels()[row.labels];
            const auto name = [&](NameId id) { return std::string_view(m_dictionary.name(id)); };
            const std::string_view why_not = !rates.spares(row)                 ? ""
                                             : row.has(UsageRow::launch_failed) ? k_failed_launch
                                             : rates.state_is_not_charged       ? name(ids.state)
                                                                                : k_unknown_requeue;
            m_first_rows.push_back(row);
            charges.push_back({name(ids.cluster), name(ids.account), name(ids.user), name(ids.type), why_not,
                               parents_of(ids, from), from, job, rates});
        }
        return charges[place];
    }

    const ChargeQuery& m_query;
    Slicer m_slicer;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    std::mutex& m_asking;
    Pricer m_pricer;
    LabelCombinations m_people;
    std::vector<bool> m_wanted;  // by their numbers
    std::map<std::tuple<NameId, NameId, ptrdiff_t>, std::string> m_parents;
    FlatMap<uint32_t> m_places;
    std::array<uint32_t, k_doubt_names.size()> m_last_doubted{};
    std::vector<UsageRow> m_first_rows;  // of each charge, by which another lane finds its own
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
    RowSelection selection = slicer.selection(query.with_idle_time ? MeasureRows::joined : MeasureRows::none);
    selection.sums_between = query.keeps_jobs_apart ? std::vector<Time>{} : query.cuts;
    std::mutex asking;
    return history.add_up(selection, ChargeSums(query, std::move(slicer), context, names, asking)).charges;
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
