#include "reporter/accounting/bills/statements.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "reporter/model/names.h"

namespace gpu_report {
namespace {

// Sums of thirds leave dust, which differs with their order.
double tidy_hours(double hours) {
    return std::round(hours * 1e9) / 1e9;
}

// Closed bills hold the English of terms and items, and first_basis.cpp reads it back.
Message terms_of(const Price& price, Window window, const TimeZone& zone) {
    std::vector<Message> terms;
    if (!price.partition.empty()) {
        terms.push_back("partition_2"_msg(price.partition));
    }
    if (!price.qos.empty()) {
        terms.push_back("price_for_qos"_msg(price.qos));
    }
    if (price.from > window.from) {
        terms.push_back("from"_msg(name_of(CalendarUnit::day, price.from, zone)));
    }
    return joined(std::move(terms), ", ");
}

BillLine bill_line(const ChargeLine& line, Window window, const TimeZone& zone) {
    const auto [kind, item] =
        line.resource == Resource::gpu ? std::pair("gpu", "gpu_hours"_msg(type_name(std::string(line.type))))
        : line.resource == Resource::cpu     ? std::pair("cpu", "cpu_hours"_msg())
        : line.resource == Resource::billing ? std::pair("billing", "item_billing_hours"_msg())
                                             : std::pair("memory", "memory_gib_hours"_msg());
    const Message terms = line.price == nullptr ? "no_price"_msg : terms_of(*line.price, window, zone);
    return {kind,
            item,
            joined({terms, line.has_unknown_part ? "partly_unknown"_msg : Message()}, ", "),
            account_on_bill(line.account),
            std::string(line.cluster),
            tidy_hours(line.hours()),
            line.price == nullptr ? std::nullopt : std::optional(line.price->per_hour),
            line.amount(),
            line.is_complete(),
            {},
            names_in_parents(line.parents)};
}

void add_hours_of(const Charge& charge, BillShare& share) {
    share.gpu_hours += charge.used.hours(Resource::gpu);
    share.cpu_hours = share.cpu_hours && !charge.used.has_unknown_part.of(Resource::cpu)
                          ? std::optional(*share.cpu_hours + charge.used.hours(Resource::cpu))
                          : std::nullopt;
}

void add_amount_to(BillShare& share, Cents amount, bool is_complete) {
    share.amount = share.amount && is_complete ? std::optional(*share.amount + amount) : std::nullopt;
}

std::vector<BillShare> largest_first(const std::map<std::string, BillShare>& by_name) {
    std::vector<BillShare> shares;
    for (const auto& [name, share] : by_name) {
        shares.push_back({name, tidy_hours(share.gpu_hours),
                          share.cpu_hours ? std::optional(tidy_hours(*share.cpu_hours)) : std::nullopt,
                          share.amount});
    }
    std::ranges::stable_sort(shares, std::greater{},
                             [](const BillShare& share) { return std::pair(share.amount, share.gpu_hours); });
    return shares;
}

// Each line's cents are split among its users, so that the users add up to the lines.
std::vector<BillShare> users_of(const Charges& charged) {
    std::map<std::string, BillShare> users;
    for (const Charge* charge : charged) {
        add_hours_of(*charge, users[std::string(charge->user)]);
    }
    for (const ChargeLine& line : lines_of(charged)) {
        std::vector<double> quantities;
        for (const auto& [user, quantity] : line.by_user) {
            quantities.push_back(quantity);
        }
        const std::vector<Cents> parts = apportion(line.amount().value_or(0), quantities);
        for (auto part = parts.begin(); const auto& [user, quantity] : line.by_user) {
            add_amount_to(users[std::string(user)], *part++, line.is_complete());
        }
    }
    return largest_first(users);
}

void add_up_charges(const Charges& charges, const OpenRunLimits& open_runs, Statement& statement) {
    Coverage coverage{{}, open_runs, {}, doubts_of(charges)};
    // Such time has a line of its own.
    coverage.jobs.of(Doubt::unknown_gpus) = {};
    statement.is_estimate = coverage.certainty().is_estimate_of_charge();
    statement.problems = coverage.jobs.describe(open_runs.max_open_run);
    Charges charged;
    std::map<std::string, Charges> by_reason;
    for (const Charge* charge : charges) {
        (charge->is_charged() ? charged : by_reason[std::string(charge->why_not_charged)]).push_back(charge);
        statement.gpu_hours += charge->used.hours(Resource::gpu);
        statement.measured_gpu_hours += charge->measured_seconds / k_hour;
        statement.idle_gpu_hours += charge->idle_seconds / k_hour;
    }
    for (double* hours : {&statement.gpu_hours, &statement.measured_gpu_hours, &statement.idle_gpu_hours}) {
        *hours = tidy_hours(*hours);
    }
    statement.users = users_of(charged);
    std::map<std::string, BillShare> reasons;
    for (const auto& [reason, spared] : by_reason) {
        BillShare& share = reasons[reason];
        std::ranges::for_each(spared, [&](const Charge* charge) { add_hours_of(*charge, share); });
        for (const ChargeLine& line : lines_of(spared)) {
            add_amount_to(share, line.amount().value_or(0), line.is_complete());
        }
    }
    statement.not_charged = largest_first(reasons);
}

}  // namespace

std::string account_on_bill(std::string_view account) {
    return to_lower(account.empty() ? k_no_account : account);
}

std::vector<BillLine> lines_in(Window window, const std::vector<Charge>& charges, const TimeZone& zone) {
    Charges charged;
    for (const Charge& charge : charges) {
        if (charge.is_charged() && window.overlaps(charge.from, charge.from)) {
            charged.push_back(&charge);
        }
    }
    std::vector<BillLine> lines;
    for (const ChargeLine& line : lines_of(charged)) {
        lines.push_back(bill_line(line, window, zone));
    }
    return lines;
}

std::vector<BillLine> credit_lines_in(Window window, const TimeZone& zone, const UsageContext& context) {
    std::vector<BillLine> lines;
    for (const Credit& credit : context.prices.credits_in(window)) {
        const std::vector<std::string> lineage = context.site().lineage("", credit.account, credit.day);
        lines.push_back({"credit",
                         "credit_for"_msg(credit.reason),
                         verbatim(name_of(CalendarUnit::day, credit.day, zone)),
                         credit.account,
                         "",
                         1,
                         money_number(-credit.amount),
                         -credit.amount,
                         true,
                         {},
                         {lineage.rbegin(), lineage.rend() - 1}});
    }
    return lines;
}

std::vector<Statement> statements_of(const std::vector<BillLine>& lines, const std::vector<Charge>& charges,
                                     const OpenRunLimits& open_runs) {
    struct Draft {
        std::vector<std::string> path;  // from the top
        Statement statement;
        Charges charges;
    };
    std::map<std::string, Draft> drafts;
    const auto takers_of = [&](std::vector<std::string> path, std::string_view account) {
        path.push_back(account_on_bill(account));
        std::vector<Draft*> takers;
        for (auto name = path.begin(); name != path.end(); ++name) {
            const auto [draft, is_new] = drafts.try_emplace(*name);
            if (is_new) {
                draft->second = {
                    {path.begin(), name + 1}, {*name, name == path.begin() ? "" : *(name - 1)}, {}};
            }
            takers.push_back(&draft->second);
        }
        return takers;
    };
    for (const BillLine& line : lines) {
        for (Draft* draft : takers_of(line.parents, line.account)) {
            draft->statement.lines.push_back(line);
        }
    }
    for (const Charge& charge : charges) {
        for (Draft* draft : takers_of(names_in_parents(charge.parents), charge.account)) {
            draft->charges.push_back(&charge);
        }
    }
    std::map<std::vector<std::string>, Statement> by_path;
    for (auto& entry : drafts) {
        Draft& draft = entry.second;
        add_up_charges(draft.charges, open_runs, draft.statement);
        std::ranges::stable_sort(draft.statement.lines, {}, [&](const BillLine& line) {
            return line.account == entry.first ? "" : line.account;
        });
        by_path.emplace(draft.path, std::move(draft.statement));
    }
    std::vector<Statement> statements;
    for (auto& [path, statement] : by_path) {
        statements.push_back(std::move(statement));
    }
    return statements;
}

}  // namespace gpu_report
