#include "reporter/accounting/bills/daily_spending.h"

#include "reporter/accounting/totals/label_combinations.h"
#include "reporter/accounting/totals/slicer.h"

namespace gpu_report {
namespace {

// It keeps no charges, of which a year has one for each day, user and type.
class DailySums {
public:
    DailySums(const std::vector<Time>& cuts, const std::vector<BudgetUse*>& uses,
              const UsageFilter& everything, const UsageContext& context, const Dictionary& dictionary)
        : spent(uses.size(), std::vector<double>(cuts.size() - 1)),
          m_cuts(cuts),
          m_uses(uses),
          m_site(context.site()),
          m_dictionary(dictionary),
          m_slicer(everything, {cuts.front(), cuts.back()}, context, dictionary),
          m_pricer(context, dictionary),
          m_holders({UsageKey::cluster, UsageKey::user, UsageKey::account}, dictionary) {
        for (size_t use = 0; use < uses.size(); ++use) {
            m_by_holder[{uses[use]->holder, uses[use]->name}].push_back(use);
        }
    }

    RowSelection selection() const { return m_slicer.selection(MeasureRows::none); }

    void add(const RowBatch& rows) {
        for (const Slice& slice : m_slicer.slice(rows)) {
            if ((slice.traits & Slice::measure) != 0 ||
                (m_site.moves().empty() && bound_at(slice.labels, slice.from).uses.empty())) {
                continue;
            }
            auto day = day_of(slice.from);
            for (Time from = slice.from; from < slice.to;) {
                const Bound& bound = bound_at(slice.labels, from);
                const Time to = std::min({Time{slice.to}, *(day + 1), bound.during.to});
                m_pricer.price(slice, static_cast<uint32_t>(from), static_cast<uint32_t>(to),
                               [&](const Rates& rates, const Quantities& used) {
                                   for (const size_t use : bound.uses) {
                                       spent[use][static_cast<size_t>(day - m_cuts.begin())] +=
                                           spent_by(used, rates, *m_uses[use]);
                                   }
                               });
                day += to == *(day + 1) ? 1 : 0;
                from = to;
            }
        }
    }

    void take(const DailySums& other) {
        for (size_t use = 0; use < spent.size(); ++use) {
            std::ranges::transform(spent[use], other.spent[use], spent[use].begin(), std::plus());
        }
    }

    std::vector<std::vector<double>> spent;

private:
    // The budgets that bind some jobs, between two moves of accounts.
    struct Bound {
        Window during;
        std::vector<size_t> uses;
    };

    // Days are nearly alike in length, so this need not search.
    std::vector<Time>::const_iterator day_of(Time time) const {
        auto day = m_cuts.begin() + std::min<Time>((time - m_cuts.front()) / k_day, std::ssize(m_cuts) - 2);
        while (*day > time) {
            --day;
        }
        while (*(day + 1) <= time) {
            ++day;
        }
        return day;
    }

    const Bound& bound_at(uint32_t labels, Time time) {
        const uint32_t holder = m_holders.of(labels);
        Bound& bound = holder < m_bound.size() ? m_bound[holder] : m_bound.emplace_back();
        if (time >= bound.during.from && time < bound.during.to) {
            return bound;
        }
        const std::vector<Time>& moves = m_site.moves();
        const auto next = std::ranges::upper_bound(moves, time);
        bound = {{next == moves.begin() ? 0 : *(next - 1), next == moves.end() ? k_max_time : *next}, {}};
        const auto add_those_of = [&](Budget::Holder kind, const std::string& name) {
            if (const auto found = m_by_holder.find({kind, name}); found != m_by_holder.end()) {
                bound.uses.insert(bound.uses.end(), found->second.begin(), found->second.end());
            }
        };
        const Labels& ids = m_dictionary.labels()[labels];
        add_those_of(Budget::Holder::user, m_dictionary.name(ids.user));
        for (const std::string& account : accounts_bound_by(m_dictionary.name(ids.cluster),
                                                            m_dictionary.name(ids.account), time, m_site)) {
            add_those_of(Budget::Holder::account, account);
        }
        return bound;
    }

    const std::vector<Time>& m_cuts;
    const std::vector<BudgetUse*>& m_uses;
    const Site& m_site;
    const Dictionary& m_dictionary;
    Slicer m_slicer;
    Pricer m_pricer;
    std::map<std::pair<Budget::Holder, std::string>, std::vector<size_t>> m_by_holder;
    LabelCombinations m_holders;
    std::vector<Bound> m_bound;  // by their numbers
};

}  // namespace

std::vector<std::string> accounts_bound_by(const std::string& cluster, const std::string& account, Time time,
                                           const Site& site) {
    std::vector<std::string> names = site.lineage(cluster, to_lower(account), time);
    if (names.back() != "root" && (cluster.empty() ? site.is_within_on_all_clusters(names.back(), "root")
                                                   : site.is_within(cluster, names.back(), "root", time))) {
        names.emplace_back("root");
    }
    return names;
}

double spent_by(const Quantities& used, const Rates& rates, const BudgetUse& use) {
    return use.is_money() ? rates.cost_of(used) : rates.qos_is_free() ? 0 : used.hours(use.resource);
}

std::vector<std::vector<double>> find_daily_spending(History& history, const std::vector<Time>& cuts,
                                                     const std::vector<BudgetUse*>& uses,
                                                     const UsageContext& context) {
    UsageFilter everything;
    everything.cpu_jobs_too = true;
    const DailySums blank(cuts, uses, everything, context, history.dictionary());
    return history.add_up(blank.selection(), blank).spent;
}

}  // namespace gpu_report
