#include "reporter/reports/totals/charges.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace gpu_report {
namespace {

class ChargeSums {
public:
    ChargeSums(std::vector<Time> cuts, const UsageContext& context, const Dictionary& dictionary)
        : m_cuts(std::move(cuts)),
          m_context(context),
          m_dictionary(dictionary),
          m_pricer(context.prices, dictionary) {}

    void add(const Slice& slice) {
        const UsageRow& row = *slice.row;
        auto end = std::ranges::upper_bound(m_cuts, Time{slice.from});
        for (uint32_t from = slice.from;; ++end) {
            const auto to = static_cast<uint32_t>(std::min<Time>(slice.to, *end));
            Charge& charge = charge_for(row, *(end - 1));
            if (!row.has(UsageRow::measure)) {
                charge.used.add(Quantities::of(slice, 1, from, to));
            } else if (const auto idle = slice.value(column_of_figure(k_idle_time))) {
                charge.measured_seconds += row.gpus * (to - from);
                charge.idle_seconds += row.gpus * (to - from) * *idle;
            }
            if ((from = to) == slice.to) {
                const Time cap = m_context.open_runs.cap(row.ending(), row.end);
                if ((slice.traits & Slice::provisional) != 0 && cap > to && to == m_context.open_runs.now) {
                    const Quantities a_second{
                        {{row.gpus, row.cpus, slice.value(k_memory_column).value_or(0)}}};
                    charge.running.emplace_back(a_second,
                                                row.ending() == Ending::unlimited ? k_max_time : cap);
                }
                return;
            }
        }
    }

    std::vector<Charge> take() { return std::move(m_charges); }

private:
    Charge& charge_for(const UsageRow& row, Time from) {
        const bool failed = row.has(UsageRow::launch_failed);
        const auto [place, is_new] = m_places.try_emplace(
            (static_cast<uint64_t>(from) << 32U) | (uint64_t{row.labels} << 1U) | (failed ? 1U : 0U),
            m_charges.size());
        if (is_new) {
            const Labels& ids = m_dictionary.labels()[row.labels];
            const auto name = [&](NameId id) { return std::string_view(m_dictionary.name(id)); };
            m_charges.push_back({name(ids.cluster), name(ids.account), name(ids.user), name(ids.type),
                                 name(ids.state), from, failed, m_pricer.rates_at(row.labels, from)});
        }
        return m_charges[place->second];
    }

    std::vector<Time> m_cuts;
    const UsageContext& m_context;
    const Dictionary& m_dictionary;
    Pricer m_pricer;
    std::unordered_map<uint64_t, size_t> m_places;
    std::vector<Charge> m_charges;
};

}  // namespace

std::vector<Charge> find_charges(History& history, std::vector<Time> cuts, const UsageContext& context,
                                 Warnings& warnings, const ChargeFilter& is_wanted) {
    const Window window{std::ranges::min(cuts), std::ranges::max(cuts)};
    if (window.length() <= 0) {
        return {};
    }
    std::ranges::copy_if(context.prices.changes(), std::back_inserter(cuts),
                         [&](Time change) { return window.overlaps(change, change); });
    UsageFilter everything;
    everything.cpu_jobs_too = true;
    Slicer slicer(everything, window, context, history.dictionary());
    RowSelection selection = slicer.selection();
    ChargeSums sums(selection.sums_between = distinct(std::move(cuts)), context, history.dictionary());
    const Dictionary& names = history.dictionary();
    std::vector<bool> wanted_labels;
    history.scan(selection, [&](const RowBatch& rows) {
        while (wanted_labels.size() < names.labels().size()) {
            const Labels& ids = names.labels()[wanted_labels.size()];
            wanted_labels.push_back(!is_wanted || is_wanted(names.name(ids.cluster), names.name(ids.account),
                                                            names.name(ids.user)));
        }
        for (const Slice& slice : slicer.slice(rows)) {
            if (wanted_labels[slice.row->labels]) {
                sums.add(slice);
            }
        }
    });
    slicer.add_warnings(false, warnings);
    return sums.take();
}

std::vector<ChargeLine> lines_of(const Charges& charges) {
    std::map<std::tuple<std::string_view, std::string_view, Resource, std::string_view, const Price*>,
             ChargeLine>
        by_key;
    for (const Charge* charge : charges) {
        for (const Resource resource : k_resources) {
            const Price* price = charge->rates.prices.of(resource);
            const double quantity = charge->used.known.of(resource);
            const bool is_unknown = price == nullptr ? charge->used.has_unknown_part.of(resource)
                                                     : charge->rates.lacks_amount(charge->used, resource);
            if ((price == nullptr && resource != Resource::gpu) || (quantity <= 0 && !is_unknown)) {
                continue;
            }
            const std::string_view type = resource == Resource::gpu ? charge->type : "";
            ChargeLine& line =
                by_key
                    .try_emplace({charge->account, charge->cluster, resource, type, price},
                                 ChargeLine{charge->cluster, charge->account, resource, type, price})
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
