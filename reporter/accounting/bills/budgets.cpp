#include "reporter/accounting/bills/budgets.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "reporter/accounting/bills/daily_spending.h"
#include "reporter/accounting/totals/charges.h"

namespace gpu_report {
namespace {

// A forecast also goes by the pace of this last stretch.
constexpr Seconds k_recent_time = 7 * k_day;

UsageKey key_of(Budget::Holder holder) {
    return holder == Budget::Holder::user ? UsageKey::user : UsageKey::account;
}

bool is_holder(Budget::Holder holder, const std::string& name, const std::string& other) {
    return holder == Budget::Holder::user ? name == other : equals_ignoring_case(name, other);
}

std::vector<BudgetUse> budgets_in_force(const std::function<bool(const Budget&)>& is_wanted, Time time,
                                        const UsageContext& context) {
    std::vector<Budget> budgets = context.budgets;
    // A budget for one period replaces the recurring one there.
    std::ranges::stable_sort(budgets, {}, [](const Budget& budget) { return budget.every.has_value(); });
    std::vector<BudgetUse> uses;
    std::set<std::tuple<Budget::Holder, std::string, std::string, Budget::Unit>> taken;
    for (const Budget& budget : budgets) {
        const Window period = budget.every ? unit_around(*budget.every, time, budget.zone) : budget.period;
        const std::string period_name =
            budget.every ? name_of(*budget.every, time, budget.zone) : budget.period_name;
        if (is_wanted(budget) && period.overlaps(time, time) &&
            taken.emplace(budget.holder, budget.name, period_name, budget.unit).second) {
            uses.push_back({budget.holder, budget.name, period_name, period,
                            budget.unit == Budget::Unit::money ? context.prices.currency : "", budget.limit,
                            budget.zone});
            uses.back().resource =
                budget.unit == Budget::Unit::billing_hours ? Resource::billing : Resource::gpu;
        }
    }
    return uses;
}

// What was charged and credited in one span of time, by whose it is.
class Spending {
public:
    struct OfHolder {
        Charges charges;
        std::vector<Credit> credits;
    };

    Spending(History& history, const std::vector<Time>& cuts, const std::vector<BudgetUse>& uses,
             const UsageContext& context) {
        for (const BudgetUse& use : uses) {
            (use.holder == Budget::Holder::user ? m_users : m_accounts).try_emplace(use.name);
        }
        const Window window{cuts.front(), cuts.back()};
        const Site& site = context.site();
        const auto is_wanted = [&](const std::string& cluster, const std::string& account,
                                   const std::string& user) {
            const auto is_held_at = [&](Time time) {
                return !holders_of(cluster, account, time, site).empty();
            };
            return m_users.contains(user) || is_held_at(window.from) ||
                   std::any_of(std::ranges::upper_bound(site.moves(), window.from), site.moves().end(),
                               is_held_at);
        };
        m_charges =
            find_charges(history, {.cuts = cuts, .is_wanted = is_wanted, .with_idle_time = false}, context);
        for (const Charge& charge : m_charges) {
            if (const auto user = m_users.find(charge.user); user != m_users.end()) {
                user->second.charges.push_back(&charge);
            }
            for (OfHolder* holder : holders_of(charge.cluster, charge.account, charge.from, site)) {
                holder->charges.push_back(&charge);
            }
        }
        for (const Credit& credit : context.prices.credits_in(window)) {
            for (OfHolder* holder : holders_of("", credit.account, credit.day, site)) {
                holder->credits.push_back(credit);
            }
        }
    }

    const OfHolder& of(const BudgetUse& use) const {
        return (use.holder == Budget::Holder::user ? m_users : m_accounts).at(use.name);
    }

private:
    const std::vector<OfHolder*>& holders_of(std::string_view cluster, std::string_view account, Time time,
                                             const Site& site) {
        const auto [entry, is_new] =
            m_holders.try_emplace({std::string(cluster), std::string(account),
                                   std::ranges::upper_bound(site.moves(), time) - site.moves().begin()});
        if (is_new) {
            for (const std::string& name :
                 accounts_bound_by(std::string(cluster), std::string(account), time, site)) {
                if (const auto holder = m_accounts.find(name); holder != m_accounts.end()) {
                    entry->second.push_back(&holder->second);
                }
            }
        }
        return entry->second;
    }

    std::vector<Charge> m_charges;
    std::map<std::string, OfHolder, std::less<>> m_users;
    std::map<std::string, OfHolder, std::less<>> m_accounts;
    std::map<std::tuple<std::string, std::string, ptrdiff_t>, std::vector<OfHolder*>> m_holders;
};

// Money is added up as a statement does it, so that the two agree to the cent.
void add_up(BudgetUse& use, const Charges& charges, const std::vector<Credit>& credits) {
    if (use.is_money()) {
        Cents cents = 0;
        for (const ChargeLine& line : lines_of(charges)) {
            cents += line.amount().value_or(0);
            use.is_lower_bound = use.is_lower_bound || !line.is_complete();
        }
        std::ranges::for_each(credits, [&](const Credit& credit) { cents -= credit.amount; });
        use.used = money_number(cents).value();
    } else {
        double seconds = 0;
        for (const Charge* charge : charges) {
            if (!charge->rates.qos_is_free()) {
                seconds += charge->used.known.of(use.resource);
                use.is_lower_bound |=
                    use.resource == Resource::billing && charge->used.has_unknown_part.of(use.resource);
            }
        }
        use.used = std::round(seconds * 1e6) / 1e6 / k_hour;
    }
    use.is_used_up = use.used > 0 && use.used >= use.limit;
}

void judge(BudgetUse& use, Coverage coverage, const Charges& charges) {
    if (use.is_lower_bound) {
        use.problems.push_back(use.is_money() ? "some_time_no_price_or"_msg : "some_billing_unknown"_msg);
    }
    coverage.jobs = doubts_of(charges);
    if (!use.is_money()) {
        coverage.jobs.of(Doubt::unknown_type) = {};
    }
    use.is_lower_bound = use.is_lower_bound || coverage.certainty().is_lower_bound();
    use.is_estimate = coverage.certainty().is_estimate_of_charge();
    std::ranges::move(coverage.describe(use.zone), std::back_inserter(use.problems));
}

// What was spent in a second from then on, in the time that is recorded.
double pace_since(Time from, const BudgetUse& use, const Charges& charges, const Coverage& coverage) {
    double spent = 0;
    for (const Charge* charge : charges) {
        spent += charge->from >= from ? spent_by(charge->used, charge->rates, use) : 0;
    }
    // The first minutes of recording tell nothing of a day.
    return spent / static_cast<double>(
                       std::max(coverage.recorded_since(from), std::min(coverage.window.to - from, k_day)));
}

// The earlier of two times: at that pace, and by the running jobs alone.
void forecast(BudgetUse& use, const Charges& charges, double pace, Time until) {
    std::map<Time, double> rate_by_end;
    double rate = 0;
    for (const Charge* charge : charges) {
        for (const auto& [a_second, end] : charge->running) {
            rate_by_end[std::min(end, use.period.to)] += spent_by(a_second, charge->rates, use);
            rate += spent_by(a_second, charge->rates, use);
        }
    }
    Time from = until;
    for (const auto& [end, ending] : rate_by_end) {
        const double left = use.limit - use.used - use.committed;
        use.committed += rate * static_cast<double>(end - from);
        if (!use.runs_out && rate > 0 && use.used + use.committed > use.limit) {
            use.runs_out = from + static_cast<Seconds>(std::max(left, 0.0) / rate);
        }
        from = end;
        rate -= ending;
    }
    if (const double lasts = std::max(use.limit - use.used, 0.0) / pace;
        pace > 0 && lasts < static_cast<double>(use.period.to - until)) {
        use.runs_out = std::min(use.runs_out.value_or(k_max_time), until + static_cast<Seconds>(lasts));
    }
}

void add_days(BudgetUse& use, std::vector<double> spent, const std::vector<Credit>& credits,
              const std::vector<Time>& cuts) {
    for (const Credit& credit : credits) {
        spent.at(static_cast<size_t>(std::ranges::upper_bound(cuts, credit.day) - cuts.begin()) - 1) -=
            money_number(credit.amount).value();
    }
    double sum = 0;
    for (size_t day = 0; day < spent.size(); ++day) {
        use.by_day.emplace_back(cuts[day], sum += spent[day]);
    }
    use.by_day.back().second = use.used;
    // A credit can bring it back for a while.
    for (auto day = use.by_day.rbegin();
         use.is_used_up && day != use.by_day.rend() && day->second > 0 && day->second >= use.limit - 1e-9;
         ++day) {
        use.runs_out = day->first;
    }
}

}  // namespace

bool may_concern(Budget::Holder holder, const std::vector<UsageKey>& keys, const UsageFilter& filter) {
    return !(holder == Budget::Holder::user ? filter.users : filter.accounts).empty() ||
           std::ranges::count(keys, key_of(holder)) > 0;
}

bool concerns(const Budget& budget, const std::vector<UsageKey>& keys, const UsageFilter& filter) {
    const auto& names = budget.holder == Budget::Holder::user ? filter.users : filter.accounts;
    return names.empty() ? std::ranges::count(keys, key_of(budget.holder)) > 0
                         : std::ranges::any_of(names, [&](const std::string& name) {
                               return is_holder(budget.holder, budget.name, name);
                           });
}

Time budget_time_for(Window window, const UsageContext& context) {
    const bool ends_with_a_day = start_of(CalendarUnit::day, window.to, context.zone) == window.to;
    return ends_with_a_day && !context.budgets.empty()
               ? instants_of(date_of(window.to, context.zone), 0, context.budgets.front().zone).earlier
               : window.to;
}

std::vector<BudgetUse> find_budget_use(History& history, const std::function<bool(const Budget&)>& is_wanted,
                                       Time until, bool with_days, const UsageContext& context,
                                       Warnings& warnings) {
    until = std::min(until, context.open_runs.now);
    std::vector<BudgetUse> uses = budgets_in_force(is_wanted, until - 1, context);
    std::map<std::vector<Time>, Spending> scanned;
    const auto spending_of = [&](const BudgetUse& use, const std::vector<Time>& cuts) {
        Spending::OfHolder found =
            scanned.try_emplace(cuts, history, cuts, uses, context).first->second.of(use);
        found.credits.resize(use.is_money() ? found.credits.size() : 0);
        return found;
    };
    const auto charged = [](Charges charges) {
        std::erase_if(charges, std::not_fn(&Charge::is_charged));
        return charges;
    };
    const BudgetUse* in_doubt = nullptr;
    std::map<Time, std::vector<BudgetUse*>> wanting_days;  // by the start of their period
    std::map<const BudgetUse*, std::vector<Credit>> credits_of;
    for (BudgetUse& use : uses) {
        const Time recent =
            std::max(use.period.from, start_of(CalendarUnit::day, until - k_recent_time, use.zone));
        const auto [all, credits] = spending_of(use, distinct(std::vector{use.period.from, recent, until}));
        const Charges charges = charged(all);
        const Coverage coverage = history.coverage({use.period.from, until}, {}, context.open_runs);
        add_up(use, charges, credits);
        judge(use, coverage, all);
        forecast(use, charges,
                 std::max(pace_since(use.period.from, use, charges, coverage),
                          pace_since(recent, use, charges, coverage)),
                 until);
        if (use.period.to > until && until == context.open_runs.now) {
            use.lasting_rate =
                std::max(use.limit - use.used, 0.0) * k_day / static_cast<double>(use.period.to - until);
        }
        // Days need all rows, where the rest can do with sums.
        if (with_days || use.is_used_up) {
            wanting_days[use.period.from].push_back(&use);
            credits_of[&use] = credits;
        }
        in_doubt = in_doubt == nullptr && !use.is_complete() ? &use : in_doubt;
    }
    scanned.clear();
    for (const auto& [from, some] : wanting_days) {
        const auto days = cuts_in({from, until}, {UsageKey::day}, some.front()->zone);
        const std::vector<Time> cuts(days.begin(), days.end());
        auto spent = find_daily_spending(history, cuts, some, context);
        for (size_t i = 0; i < some.size(); ++i) {
            add_days(*some[i], std::move(spent[i]), credits_of[some[i]], cuts);
        }
    }
    if (in_doubt != nullptr) {
        const Message& cause = in_doubt->problems.at(0);
        warnings.push_back(in_doubt->is_estimate ? "what_budgets_used_not_certain"_msg(cause)
                                                 : "budgets_may_have_been_used"_msg(cause));
    }
    return uses;
}

void attach_budgets(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys,
                    const std::vector<BudgetUse>& budgets) {
    const auto key_for = [&](const std::string& name) {
        return keys.front() == UsageKey::user ? name : to_lower(name);
    };
    std::map<std::string, const BudgetUse*> most_used;
    for (const BudgetUse& use : budgets) {
        if (keys == std::vector{key_of(use.holder)}) {
            const BudgetUse*& most = most_used[key_for(use.name)];
            most = most == nullptr || use.share() > most->share() ? &use : most;
        }
    }
    for (auto group = groups.begin(); group != groups.end() && !most_used.empty(); ++group) {
        if (const auto most = most_used.find(key_for(group->values[0])); most != most_used.end()) {
            group->budget = std::make_shared<const BudgetUse>(*most->second);
        }
    }
}

}  // namespace gpu_report
