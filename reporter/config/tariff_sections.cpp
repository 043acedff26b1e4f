#include "reporter/config/tariff_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "reporter/config/values.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"
#include "spank/record/job_state.h"

namespace gpu_report {
namespace {

std::string first_word(std::string_view section) {
    return to_lower(section.substr(0, section.find_first_of(" \t")));
}

double amount_in(const IniEntry& entry, std::string_view number, const char* example) {
    const auto amount = parse_number<double>(number);
    if (!amount || !(*amount >= 0 && *amount < 1e15)) {
        throw entry.error(fmt::format("{} = {} is not a plain number; write one such as {}", entry.key,
                                      quote(entry.value), example));
    }
    return *amount;
}

Price price_in(const IniEntry& entry, const TimeZone& zone) {
    const auto words = split_words(entry.section);
    Price price;
    for (size_t i = 1; i < words.size(); i += 2) {
        const std::string word = to_lower(words[i]);
        const std::string_view value = i + 1 < words.size() ? words[i + 1] : "";
        const auto date = word == "from" ? parse_timestamp(value, zone) : std::nullopt;
        if (date) {
            price.from = date->earlier;
        } else if (word == "partition" && !value.empty()) {
            price.partition = value;
        } else if (word == "qos" && !value.empty()) {
            price.qos = to_lower(value);
        } else {
            throw entry.error(fmt::format(
                "cannot read [{}]; write it like [prices partition short qos low from 2026-07-01], "
                "with any of the three parts",
                entry.section));
        }
    }
    price.resource = entry.key == "cpu"          ? Resource::cpu
                     : entry.key == "memory_gib" ? Resource::memory
                                                 : Resource::gpu;
    price.type = price.resource == Resource::gpu ? entry.key : "*";
    price.place = entry.place;
    price.per_hour = amount_in(entry, entry.value, "2.50, with no commas or units");
    return price;
}

std::vector<std::string> states_in(const IniEntry& entry) {
    if (split_words(entry.section).size() > 1) {
        throw entry.error("not_charged holds for all jobs, so it belongs in the plain [prices]");
    }
    std::vector<std::string> choices;
    for (const JobState& state : k_job_states) {
        if (!state.code.empty() && state.stage != JobStage::running) {
            choices.emplace_back(state.name);
        }
    }
    std::vector<std::string> states;
    for (const std::string& word : words_in(entry.value, true)) {
        if (std::ranges::count(choices, states.emplace_back(state_for_code(to_upper(word)))) == 0) {
            throw entry.error(fmt::format("a job cannot end in the state {}; choose from {}.{}", quote(word),
                                          join(choices, ", "), suggestion(states.back(), choices)));
        }
    }
    return states;
}

Credit credit_in(const IniEntry& entry, const TimeZone& zone) {
    constexpr size_t k_longest_reason = 150;
    const auto words = split_words(entry.section);
    if (words.size() != 3 || !equals_ignoring_case(words[1], "account")) {
        throw entry.error(fmt::format("cannot read [{}]; write [credit account NAME]", entry.section));
    }
    const auto day = parse_timestamp(entry.key, zone);
    std::vector<std::string> parts = words_in(entry.written_value, false);
    const auto amount =
        parts.size() < 2
            ? std::nullopt
            : parse_money(std::string_view(parts[0]).substr(0, parts[0].find_last_not_of(',') + 1));
    // In "1 200 for the outage", the amount is not 1.
    if (!day || !amount ||
        std::ranges::all_of(parts[1], [](char c) { return is_digit(c) || c == '.' || c == ','; })) {
        throw entry.error(
            "a credit has a date, an amount and a reason; write one such as 2026-11-15 = 120.50, Outage of "
            "the storage");
    }
    std::string reason = join({parts.begin() + 1, parts.end()}, " ");
    if (reason.size() > k_longest_reason) {
        throw entry.error(fmt::format("a credit's reason may have {} bytes; shorten it", k_longest_reason));
    }
    return {to_lower(words[2]), day->earlier, *amount, std::move(reason), entry.place};
}

Budget budget_in(const IniEntry& entry, const TimeZone& zone, const PriceList& prices) {
    const auto words = split_words(entry.section);
    const std::string holder = words.size() == 3 ? to_lower(words[1]) : "";
    if (holder != "account" && holder != "user") {
        throw entry.error(fmt::format("cannot read [{}]; write [budget account NAME] or [budget user NAME]",
                                      entry.section));
    }
    Budget budget;
    budget.holder = holder == "user" ? Budget::Holder::user : Budget::Holder::account;
    // Slurm keeps accounts and QOS in lower case, but not users and partitions.
    budget.name = holder == "user" ? std::string(words[2]) : to_lower(words[2]);
    budget.zone = zone;
    budget.place = entry.place;
    budget.every = parse_calendar_unit(entry.key);
    budget.period_name = to_upper(entry.key);
    std::string number = to_lower(entry.value);
    const std::string currency = to_lower(prices.currency);
    budget.is_money = !currency.empty() && (number.starts_with(currency) || number.ends_with(currency));
    if (budget.is_money) {
        number.erase(number.find(currency), currency.size());
    }
    budget.limit = amount_in(entry, trim(number),
                             "5000 for GPU-hours, or 5000 EUR with the currency of [prices], and no commas");
    if (budget.every) {
        return budget;
    }
    const auto period = parse_period(entry.key, 0, zone);
    if (!period || !is_digit(entry.key[0])) {
        throw entry.error(
            quote(entry.key) +
            " is not a period; write month, quarter, year, or one such as 2026-Q1 or 2026-03..2027-02");
    }
    budget.period = *period;
    return budget;
}

// Which of two was meant cannot be guessed, and bills depend on it.
template <typename Key>
void require_new(std::set<Key>& keys, Key key, const IniEntry& entry) {
    if (!keys.insert(std::move(key)).second) {
        throw entry.error(
            fmt::format("[{}] gives {} a second time; keep one", entry.section, quote(entry.key)));
    }
}

}  // namespace

bool is_tariff_section(std::string_view section) {
    return first_word(section) == "prices" || first_word(section) == "budget" ||
           first_word(section) == "credit";
}

void apply_tariff_sections(const std::vector<IniEntry>& entries, const TimeZone& zone, PriceList& prices,
                           std::vector<Budget>& budgets) {
    PriceList new_prices;
    std::set<std::tuple<Resource, std::string, std::string, std::string, Time>> price_keys;
    std::optional<std::vector<std::string>> not_charged;
    for (const IniEntry& entry : entries) {
        if (first_word(entry.section) == "credit") {
            new_prices.credits.push_back(credit_in(entry, zone));
        } else if (first_word(entry.section) == "budget") {
            continue;
        } else if (entry.key == "not_charged") {
            not_charged =
                not_charged
                    ? throw entry.error("not_charged is given a second time; list all states on one line")
                    : states_in(entry);
        } else if (entry.key != "currency") {
            const Price& price = new_prices.prices.emplace_back(price_in(entry, zone));
            require_new(price_keys, {price.resource, price.type, price.partition, price.qos, price.from},
                        entry);
        } else if (new_prices.currency.empty() || new_prices.currency == entry.value) {
            new_prices.currency = entry.value;
        } else {
            throw entry.error("all prices must be in one currency, and an earlier line says " +
                              quote(new_prices.currency));
        }
    }
    if (!new_prices.prices.empty()) {
        prices = std::move(new_prices);
    } else if (!new_prices.credits.empty()) {
        prices.credits = std::move(new_prices.credits);
    }
    prices.not_charged = not_charged.value_or(prices.not_charged);

    std::vector<Budget> new_budgets;
    std::set<std::tuple<Budget::Holder, std::string, std::string, bool>> budget_keys;
    for (const IniEntry& entry : entries) {
        if (first_word(entry.section) == "budget") {
            const Budget& budget = new_budgets.emplace_back(budget_in(entry, zone, prices));
            require_new(budget_keys, {budget.holder, budget.name, budget.period_name, budget.is_money},
                        entry);
        }
    }
    if (!new_budgets.empty()) {
        budgets = std::move(new_budgets);
    }
}

}  // namespace gpu_report
