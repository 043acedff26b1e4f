#include "reporter/reports/budgets/budgets.h"

#include <algorithm>
#include <map>
#include <set>

#include "reporter/reports/totals/charges.h"
#include "reporter/reports/totals/gaps.h"

namespace gpu_report {
namespace {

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
    for (const Budget& budget : budgets) {
        const Window period = budget.every ? unit_around(*budget.every, time, budget.zone) : budget.period;
        const std::string period_name =
            budget.every ? name_of(*budget.every, time, budget.zone) : budget.period_name;
        const auto replaces = [&](const BudgetUse& use) {
            return use.holder == budget.holder && use.name == budget.name && use.period_name == period_name &&
                   use.is_money() == budget.is_money;
        };
        if (is_wanted(budget) && period.overlaps(time, time) && std::ranges::none_of(uses, replaces)) {
            uses.push_back({budget.holder, budget.name, period_name, period,
                            budget.is_money ? context.prices.currency : "", budget.limit, budget.zone});
        }
    }
    return uses;
}

// The charges of one span of time, by whose they are.
class HolderCharges {
public:
    explicit HolderCharges(std::vector<Charge> charges) : m_charges(std::move(charges)) {
        for (const Charge& charge : m_charges) {
            if (charge.is_charged()) {
                m_by_user[charge.user].push_back(&charge);
                m_by_account[{charge.cluster, charge.account}].push_back(&charge);
            }
        }
    }

    Charges of(const BudgetUse& use, const UsageContext& context) {
        if (use.holder == Budget::Holder::user) {
            return m_by_user[use.name];
        }
        Charges all;
        for (const auto& [key, charges] : m_by_account) {
            if (context.site().is_within(std::string(key.first), std::string(key.second), use.name)) {
                all.insert(all.end(), charges.begin(), charges.end());
            }
        }
        return all;
    }

private:
    std::vector<Charge> m_charges;
    std::map<std::string_view, Charges> m_by_user;
    std::map<std::pair<std::string_view, std::string_view>, Charges> m_by_account;
};

// The charges that count against any of these budgets.
ChargeFilter holders_of(const std::vector<BudgetUse>& uses, const UsageContext& context) {
    std::set<std::string> users;
    std::set<std::string> accounts;
    for (const BudgetUse& use : uses) {
        (use.holder == Budget::Holder::user ? users : accounts).insert(use.name);
    }
    return [users, accounts, &context, known = std::map<std::pair<std::string, std::string>, bool>()](
               const std::string& cluster, const std::string& account, const std::string& user) mutable {
        const auto [is_held, is_new] = known.try_emplace({cluster, account});
        if (is_new) {
            is_held->second = std::ranges::any_of(accounts, [&](const std::string& holder) {
                return context.site().is_within(cluster, account, holder);
            });
        }
        return is_held->second || users.contains(user);
    };
}

double spent_by(const Quantities& used, const Rates& rates, const BudgetUse& use) {
    return use.is_money() ? rates.cost_of(used) : rates.qos_is_free() ? 0 : used.hours(Resource::gpu);
}

std::vector<Credit> credits_of(const BudgetUse& use, Time until, const UsageContext& context) {
    std::vector<Credit> credits;
    std::ranges::copy_if(context.prices.credits, std::back_inserter(credits), [&](const Credit& credit) {
        return use.is_money() && use.holder == Budget::Holder::account && credit.day >= use.period.from &&
               credit.day < until && context.site().is_within_on_all_clusters(credit.account, use.name);
    });
    return credits;
}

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
                seconds += charge->used.known.of(Resource::gpu);
                use.is_lower_bound = use.is_lower_bound || charge->used.has_unknown_part.of(Resource::gpu);
            }
        }
        use.used = std::round(seconds * 1e6) / 1e6 / k_hour;
    }
    use.is_used_up = use.used > 0 && use.used >= use.limit;
}

// The earlier of two times: at the mean pace so far, and by the running jobs alone.
void forecast(BudgetUse& use, const Charges& charges, Time until) {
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
    if (const double lasts = static_cast<double>(until - use.period.from) * use.limit / use.used;
        use.used > 0 && lasts < static_cast<double>(use.period.length())) {
        use.runs_out =
            std::min(use.runs_out.value_or(k_max_time), use.period.from + static_cast<Seconds>(lasts));
    }
}

void add_days(BudgetUse& use, const Charges& charges, const std::vector<Credit>& credits,
              const std::vector<Time>& cuts) {
    std::map<Time, double> spent;
    std::for_each(cuts.begin(), cuts.end() - 1, [&](Time day) { spent[day] = 0; });
    const auto on_day = [&](Time time) -> double& { return std::prev(spent.upper_bound(time))->second; };
    for (const Charge* charge : charges) {
        on_day(charge->from) += spent_by(charge->used, charge->rates, use);
    }
    for (const Credit& credit : credits) {
        on_day(credit.day) -= money_number(credit.amount).value();
    }
    double sum = 0;
    for (const auto& [day, amount] : spent) {
        use.by_day.emplace_back(day, sum += amount);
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
    std::map<std::vector<Time>, HolderCharges> scanned;
    const auto charges_of = [&](const BudgetUse& use, const std::vector<Time>& cuts) {
        if (Warnings marked_in_the_figures; !scanned.contains(cuts)) {
            scanned.try_emplace(
                cuts, find_charges(history, cuts, context, marked_in_the_figures, holders_of(uses, context)));
        }
        return scanned.at(cuts).of(use, context);
    };
    std::string gap_cause;
    for (BudgetUse& use : uses) {
        const auto day_cuts = [&] {
            const auto cuts = cuts_in({use.period.from, until}, {UsageKey::day}, use.zone);
            return std::vector<Time>(cuts.begin(), cuts.end());
        };
        const std::vector<Credit> credits = credits_of(use, until, context);
        const Charges charges = charges_of(use, with_days ? day_cuts() : std::vector{use.period.from, until});
        add_up(use, charges, credits);
        forecast(use, charges, until);
        // Days are much slower to add up.
        if (with_days || use.is_used_up) {
            add_days(use, charges_of(use, day_cuts()), credits, day_cuts());
        }
        if (const auto gaps = gaps_in(history, {use.period.from, until}, {}); !gaps.empty()) {
            use.is_lower_bound = true;
            gap_cause = gaps.front().cause;
        }
    }
    if (std::ranges::any_of(uses, &BudgetUse::is_lower_bound)) {
        warnings.push_back("budgets may have been used more than is shown, because " +
                           (gap_cause.empty() ? "some time has no price or no known amount" : gap_cause));
    }
    return uses;
}

void attach_budgets(std::vector<UsageGroup>& groups, const std::vector<UsageKey>& keys,
                    const std::vector<BudgetUse>& budgets) {
    for (const BudgetUse& use : budgets) {
        if (keys != std::vector{key_of(use.holder)}) {
            continue;
        }
        for (UsageGroup& group : groups) {
            if (is_holder(use.holder, use.name, group.values[0]) &&
                (!group.budget || use.share() > group.budget->share())) {
                group.budget = use;
            }
        }
    }
}

}  // namespace gpu_report
