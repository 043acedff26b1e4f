#include "reporter/accounting/totals/tariff_names.h"

#include <algorithm>

#include "reporter/model/names.h"
#include "reporter/model/site.h"
#include "reporter/util/accounts.h"
#include "reporter/util/display_text.h"

namespace gpu_report {
namespace {

// Each compares the name with all others.
constexpr size_t k_most_hints = 20;

using NameList = std::set<std::string> KnownNames::*;

struct Mention {
    std::string* name;
    NameList list;
    MessageId noun;
    const std::string* place;
    MessageId subject = "price"_msg;

    bool is_of_budget() const { return list == &KnownNames::users || list == &KnownNames::accounts; }
    bool has_case() const { return list == &KnownNames::users || list == &KnownNames::partitions; }
};

// Finds a name in any letter case.
class Spellings {
public:
    explicit Spellings(const KnownNames& known) : m_known(known) {}

    std::vector<std::string> of(const Mention& mention) {
        const std::set<std::string>& names = m_known.*mention.list;
        const auto [list, is_new] = m_by_list.try_emplace(&names);
        if (is_new) {
            std::ranges::for_each(names, [&by_lower = list->second](const std::string& name) {
                by_lower[to_lower(name)].push_back(name);
            });
        }
        const auto found = list->second.find(to_lower(*mention.name));
        return found == list->second.end() ? std::vector<std::string>{} : found->second;
    }

    bool has(const Mention& mention) {
        return (m_known.*mention.list).contains(*mention.name) ||
               (!mention.has_case() && !of(mention).empty());
    }

private:
    const KnownNames& m_known;
    std::map<const void*, std::unordered_map<std::string, std::vector<std::string>>> m_by_list;
};

std::vector<Mention> mentions_in(PriceList& prices, std::vector<Budget>& budgets) {
    std::vector<Mention> mentions;
    for (Price& price : prices.prices) {
        if (price.type != "*" && price.type != k_untyped) {
            mentions.push_back({&price.type, &KnownNames::types, "gpu_type"_msg, &price.place});
        }
        mentions.push_back({&price.partition, &KnownNames::partitions, "partition_4"_msg, &price.place});
        mentions.push_back({&price.qos, &KnownNames::qos, "qos_noun"_msg, &price.place});
    }
    for (Budget& budget : budgets) {
        const bool of_user = budget.holder == Budget::Holder::user;
        mentions.push_back({&budget.name, of_user ? &KnownNames::users : &KnownNames::accounts,
                            of_user ? "user"_msg : "account_3"_msg, &budget.place, "budget"_msg});
    }
    for (Credit& credit : prices.credits) {
        mentions.push_back(
            {&credit.account, &KnownNames::accounts, "account_3"_msg, &credit.place, "credit"_msg});
    }
    std::erase_if(mentions, [](const Mention& mention) { return mention.name->empty(); });
    return mentions;
}

void add_labels(const Dictionary& dictionary, bool with_holders, KnownNames& names) {
    for (const auto& [label, list] :
         {std::pair(&Labels::type, &KnownNames::types),
          std::pair(&Labels::partition, &KnownNames::partitions), std::pair(&Labels::qos, &KnownNames::qos),
          std::pair(&Labels::account, &KnownNames::accounts), std::pair(&Labels::user, &KnownNames::users)}) {
        if (!with_holders && (label == &Labels::account || label == &Labels::user)) {
            continue;
        }
        const std::vector<std::string> values = dictionary.values_of(label);
        (names.*list).insert(values.begin(), values.end());
    }
}

}  // namespace

std::vector<NameSource> name_sources(History& history, const PriceList& prices,
                                     const std::vector<Budget>& budgets, NameSource slurm) {
    const bool with_holders = !budgets.empty() || !prices.credits.empty();
    const auto indexed = [&history, with_holders](KnownNames& names) {
        add_labels(history.dictionary(), with_holders, names);
    };
    const auto of_this_machine = [&](KnownNames& names) {
        for (const Budget& budget : budgets) {
            if (budget.holder == Budget::Holder::user && !names.users.contains(budget.name)) {
                names.users.insert(
                    find_user(budget.name).value_or(find_user(to_lower(budget.name)).value_or("")));
            }
        }
    };
    const auto unindexed = [&history, indexed](KnownNames& names) {
        history.scan(RowSelection::nothing(), [](std::span<const UsageRow>) {});
        indexed(names);
    };
    const auto of_the_site = [&](KnownNames& names) {
        const Site& site = history.site();
        for (const Site::Installed& installed : site.installed()) {
            names.types.insert(installed.gpus.type);
        }
        std::ranges::copy(site.accounts(), std::inserter(names.accounts, names.accounts.end()));
    };
    return {indexed, std::move(slurm), of_this_machine, unindexed, of_the_site};
}

UnknownNames match_names(PriceList& prices, std::vector<Budget>& budgets,
                         const std::vector<NameSource>& sources) {
    std::vector<Mention> open = mentions_in(prices, budgets);
    KnownNames known;
    for (auto source = sources.begin(); source != sources.end() && !open.empty(); ++source) {
        (*source)(known);
        Spellings spellings(known);
        std::erase_if(open, [&](const Mention& mention) { return spellings.has(mention); });
    }
    UnknownNames unknown;
    Spellings of_all_sources(known);
    std::set<std::pair<std::string_view, std::string>> told;
    for (const Mention& mention : open) {
        if (const auto spellings = of_all_sources.of(mention); spellings.size() == 1) {
            *mention.name = spellings.front();
        } else if (told.emplace(mention.noun.name, *mention.name).second) {
            (known.*mention.list).erase("");
            const std::set<std::string>& names = known.*mention.list;
            const std::vector<std::string> choices(names.begin(),
                                                   told.size() <= k_most_hints ? names.end() : names.begin());
            const Message problem = sentence(
                "for_applies_nothing_because_none"_msg(mention.subject, mention.noun, quote(*mention.name)));
            const Message hint = with_suggestion({}, *mention.name, choices);
            const Message fix = hint.empty() ? sentence("correct_name_or_remove"_msg) : hint;
            (mention.is_of_budget() ? unknown.of_budgets : unknown.of_prices)
                .push_back(about(*mention.place, joined({problem, fix}, " ")));
        }
    }
    return unknown;
}

}  // namespace gpu_report
