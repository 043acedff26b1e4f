#include "reporter/config/tariff_sections.h"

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

double amount_in(const IniEntry& entry, std::string_view number, MessageId example) {
    const auto amount = parse_number<double>(number);
    if (!amount || !(*amount >= 0 && *amount < 1e15)) {
        throw entry.error("setting_not_plain_number"_msg(entry.key, quote(entry.value), example));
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
            throw entry.error("bad_prices_section"_msg(entry.section));
        }
    }
    price.resource = entry.key == "cpu"          ? Resource::cpu
                     : entry.key == "memory_gib" ? Resource::memory
                     : entry.key == "billing"    ? Resource::billing
                                                 : Resource::gpu;
    price.type = price.resource == Resource::gpu ? entry.key : "*";
    price.place = entry.place;
    price.per_hour = amount_in(entry, entry.value, "example_price"_msg);
    return price;
}

std::vector<std::string> states_in(const IniEntry& entry) {
    if (split_words(entry.section).size() > 1) {
        throw entry.error("not_charged_in_plain_prices"_msg);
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
            throw entry.error(with_suggestion("no_such_end_state"_msg(quote(word), join(choices, ", ")),
                                              states.back(), choices));
        }
    }
    return states;
}

Credit credit_in(const IniEntry& entry, const TimeZone& zone) {
    constexpr size_t k_longest_reason = 150;
    const auto words = split_words(entry.section);
    if (words.size() != 3 || !equals_ignoring_case(words[1], "account")) {
        throw entry.error("bad_credit_section"_msg(entry.section));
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
        throw entry.error("credit_needs_three_parts"_msg);
    }
    std::string reason = join({parts.begin() + 1, parts.end()}, " ");
    if (reason.size() > k_longest_reason) {
        throw entry.error("credit_reason_too_long"_msg(k_longest_reason));
    }
    return {to_lower(words[2]), day->earlier, *amount, std::move(reason), entry.place};
}

Budget budget_in(const IniEntry& entry, const TimeZone& zone, const PriceList& prices) {
    const auto words = split_words(entry.section);
    const std::string holder = words.size() == 3 ? to_lower(words[1]) : "";
    if (holder != "account" && holder != "user") {
        throw entry.error("bad_budget_section"_msg(entry.section));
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
    if (!currency.empty() && (number.starts_with(currency) || number.ends_with(currency))) {
        budget.unit = Budget::Unit::money;
        number.erase(number.find(currency), currency.size());
    } else if (const size_t at = number.find("billing"); at != std::string::npos) {
        budget.unit = Budget::Unit::billing_hours;
        const std::string unit = number.substr(at);
        if (unit == "billing" || unit == k_billing_hours_unit || unit == "billing hours" ||
            unit == "billing_hours") {
            number.resize(at);
        }
    }
    budget.limit = amount_in(entry, trim(number), "example_budget"_msg);
    if (budget.every) {
        return budget;
    }
    const auto period = parse_period(entry.key, 0, zone);
    if (!period || !is_digit(entry.key[0])) {
        throw entry.error("budget_not_period"_msg(quote(entry.key)));
    }
    budget.period = *period;
    return budget;
}

// Which of two was meant cannot be guessed, and bills depend on it.
template <typename Key>
void require_new(std::set<Key>& keys, Key key, const IniEntry& entry) {
    if (!keys.insert(std::move(key)).second) {
        throw entry.error("setting_given_twice"_msg(entry.section, quote(entry.key)));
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
    std::optional<bool> has_usage_factor;
    for (const IniEntry& entry : entries) {
        if (first_word(entry.section) == "credit") {
            new_prices.credits.push_back(credit_in(entry, zone));
        } else if (first_word(entry.section) == "budget") {
            continue;
        } else if (entry.key == "not_charged") {
            not_charged = not_charged ? throw entry.error("not_charged_given_twice"_msg) : states_in(entry);
        } else if (entry.key == "usage_factor") {
            if (has_usage_factor || split_words(entry.section).size() > 1) {
                throw entry.error("usage_factor_once_in_plain_prices"_msg);
            }
            has_usage_factor = boolean_in(entry);
        } else if (entry.key != "currency") {
            const Price& price = new_prices.prices.emplace_back(price_in(entry, zone));
            require_new(price_keys, {price.resource, price.type, price.partition, price.qos, price.from},
                        entry);
        } else if (new_prices.currency.empty() || new_prices.currency == entry.value) {
            new_prices.currency = entry.value;
        } else {
            throw entry.error("prices_in_one_currency"_msg(quote(new_prices.currency)));
        }
    }
    if (!new_prices.prices.empty()) {
        prices = std::move(new_prices);
    } else if (!new_prices.credits.empty()) {
        prices.credits = std::move(new_prices.credits);
    }
    prices.not_charged = not_charged.value_or(prices.not_charged);
    if (has_usage_factor) {
        prices.usage_factors = *has_usage_factor ? std::optional(std::vector<UsageFactor>{}) : std::nullopt;
    }

    std::vector<Budget> new_budgets;
    std::set<std::tuple<Budget::Holder, std::string, std::string, Budget::Unit>> budget_keys;
    for (const IniEntry& entry : entries) {
        if (first_word(entry.section) == "budget") {
            const Budget& budget = new_budgets.emplace_back(budget_in(entry, zone, prices));
            require_new(budget_keys, {budget.holder, budget.name, budget.period_name, budget.unit}, entry);
        }
    }
    if (!new_budgets.empty()) {
        budgets = std::move(new_budgets);
    }
}

}  // namespace gpu_report
