#include "reporter/model/bill.h"

#include "reporter/util/json_list.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

namespace gpu_report {
namespace {

constexpr auto k_bill_texts =
    std::to_array<std::pair<const char*, std::string Bill::*>>({{"period", &Bill::period},
                                                                {"first_day", &Bill::first_day},
                                                                {"last_day", &Bill::last_day},
                                                                {"from", &Bill::from},
                                                                {"to", &Bill::to},
                                                                {"timezone", &Bill::timezone},
                                                                {"currency", &Bill::currency},
                                                                {"issuer", &Bill::issuer},
                                                                {"closed", &Bill::closed}});

enum class BillForm { worded, stored };

void set_message(Json& object, const char* key, const Message& message, BillForm form) {
    if (form == BillForm::stored && !message.empty()) {
        store_message(object, key, message);
    } else {
        object.set(key, text_or_null(message.text()));
    }
}

void set_problems(Json& object, const std::vector<Message>& problems, BillForm form) {
    if (form == BillForm::stored) {
        store_messages(object, "problems", problems);
    } else {
        object.set("problems", texts_of(problems));
    }
}

Json line_json(const BillLine& line, BillForm form) {
    Json object = Json::object();
    set_message(object, "item", line.item, form);
    object.set("kind", text_or_null(line.kind));
    set_message(object, "note", line.note, form);
    object.set("account", text_or_null(line.account))
        .set("cluster", text_or_null(line.cluster))
        .set("adjusts", text_or_null(line.adjusts))
        .set("quantity", line.quantity)
        .set("rate", line.rate)
        .set("amount", money_number(line.amount))
        .set("complete", line.is_complete)
        .set("parents", line.parents);
    return object;
}

Json shares_json(const std::vector<BillShare>& shares, const char* name) {
    return list_of(shares, [&](const BillShare& share) {
        return Json::object()
            .set(name, share.name)
            .set("gpu_hours", share.gpu_hours)
            .set("cpu_hours", share.cpu_hours)
            .set("amount", money_number(share.amount));
    });
}

Json statement_json(const Statement& statement, const Bill& bill, BillForm form) {
    const Json lines = list_of(statement.lines, [&](const BillLine& line) { return line_json(line, form); });
    const Json budgets = list_of(statement.budgets, [](const BudgetLeft& budget) {
        return Json::object()
            .set("period", budget.period)
            .set("unit", budget.unit)
            .set("limit", budget.limit)
            .set("used", budget.used)
            .set("left", budget.left)
            .set("complete", budget.is_complete)
            .set("estimate", budget.is_estimate);
    });
    Json object = Json::object();
    object.set("account", statement.account)
        .set("parent", text_or_null(statement.parent))
        .set("total", money_number(bill.total_of(statement)))
        .set("complete", statement.is_complete())
        .set("has_gap", statement.has_gap)
        .set("estimate", statement.is_estimate);
    set_problems(object, statement.problems, form);
    object.set("lines", lines)
        .set("users", shares_json(statement.users, "user"))
        .set("not_charged", shares_json(statement.not_charged, "reason"))
        .set("budgets", budgets)
        .set("gpu_hours", statement.gpu_hours)
        .set("measured_gpu_hours", statement.measured_gpu_hours)
        .set("idle_gpu_hours",
             statement.measured_gpu_hours > 0 ? std::optional(statement.idle_gpu_hours) : std::nullopt);
    return object;
}

Json bill_json_as(const Bill& bill, BillForm form) {
    Json object = Json::object();
    object.set("v", 1);
    for (const auto& [key, member] : k_bill_texts) {
        object.set(key, text_or_null(bill.*member));
    }
    Json statements = Json::array();
    for (const Statement& statement : bill.statements) {
        statements.add(statement_json(statement, bill, form));
    }
    object.set("over", bill.is_over);
    set_problems(object, bill.problems, form);
    object.set("total", money_number(bill.total())).set("statements", statements);
    return object;
}

std::optional<Cents> cents_in(const cJSON* object, const char* key) {
    const auto number = number_in(object, key);
    return number ? std::optional<Cents>(std::llround(*number * 100)) : std::nullopt;
}

std::vector<BillShare> shares_in(const cJSON* object, const char* key, const char* name) {
    std::vector<BillShare> shares;
    for (const cJSON* item : items_in(object, key)) {
        shares.push_back({std::string(text_in(item, name)), number_in(item, "gpu_hours").value_or(0),
                          number_in(item, "cpu_hours"), cents_in(item, "amount")});
    }
    return shares;
}

Statement statement_in(const cJSON* object) {
    const auto figure = [](const cJSON* item, const char* key) { return number_in(item, key).value_or(0); };
    Statement statement{std::string(text_in(object, "account")),
                        std::string(text_in(object, "parent")),
                        {},
                        shares_in(object, "users", "user"),
                        shares_in(object, "not_charged", "reason"),
                        {},
                        figure(object, "gpu_hours"),
                        figure(object, "measured_gpu_hours"),
                        figure(object, "idle_gpu_hours"),
                        flag_in(object, "has_gap"),
                        flag_in(object, "estimate"),
                        stored_messages(object, "problems")};
    for (const cJSON* item : items_in(object, "lines")) {
        BillLine& line = statement.lines.emplace_back();
        line.item = stored_message(item, "item");
        line.kind = text_in(item, "kind");
        line.note = stored_message(item, "note");
        line.account = text_in(item, "account");
        line.cluster = text_in(item, "cluster");
        line.adjusts = text_in(item, "adjusts");
        line.quantity = figure(item, "quantity");
        line.rate = number_in(item, "rate");
        line.amount = cents_in(item, "amount");
        line.is_complete = flag_in(item, "complete");
        line.parents = texts_in(item, "parents");
    }
    for (const cJSON* item : items_in(object, "budgets")) {
        statement.budgets.push_back({std::string(text_in(item, "period")), std::string(text_in(item, "unit")),
                                     figure(item, "limit"), figure(item, "used"), figure(item, "left"),
                                     flag_in(item, "complete"), flag_in(item, "estimate")});
    }
    return statement;
}

}  // namespace

Message describe_not_charged(std::string_view reason) {
    return reason == k_failed_launch     ? "failed_launch"_msg()
           : reason == k_unknown_requeue ? "requeued_for_unknown_cause"_msg()
                                         : verbatim(reason);
}

Cents Statement::sum() const {
    Cents cents = 0;
    std::ranges::for_each(lines, [&](const BillLine& line) { cents += line.amount.value_or(0); });
    return cents;
}

bool Statement::is_priced() const {
    return std::ranges::all_of(lines, &BillLine::is_complete);
}

std::optional<Cents> Bill::total_of(const Statement& statement) const {
    return statement.is_priced() || !closed.empty() ? std::optional(statement.sum()) : std::nullopt;
}

std::vector<const BillLine*> Bill::distinct_lines() const {
    std::vector<const BillLine*> lines;
    const auto key_of = [](const BillLine& line) {
        return std::tie(line.account, line.cluster, line.parents);
    };
    std::set<decltype(key_of({}))> taken;
    for (const Statement& statement : statements) {
        const size_t first = lines.size();
        for (const BillLine& line : statement.lines) {
            if (!taken.contains(key_of(line))) {
                lines.push_back(&line);
            }
        }
        for (size_t i = first; i < lines.size(); ++i) {
            taken.insert(key_of(*lines[i]));
        }
    }
    return lines;
}

std::optional<Cents> Bill::total() const {
    Cents cents = 0;
    for (const BillLine* line : distinct_lines()) {
        if (!line->is_complete && closed.empty()) {
            return std::nullopt;
        }
        cents += line->amount.value_or(0);
    }
    return cents;
}

Json bill_json(const Bill& bill) {
    return bill_json_as(bill, BillForm::worded);
}

Json stored_bill_json(const Bill& bill) {
    return bill_json_as(bill, BillForm::stored);
}

std::optional<Bill> parse_bill(std::string_view json) {
    const JsonTree tree = parse_json(json);
    Bill bill;
    for (const auto& [key, member] : k_bill_texts) {
        bill.*member = text_in(tree.get(), key);
    }
    const auto from = parse_timestamp(bill.from, {});
    const auto to = parse_timestamp(bill.to, {});
    if (number_in(tree.get(), "v") != 1 || !from || !to) {
        return std::nullopt;
    }
    bill.window = {from->earlier, to->earlier};
    bill.is_over = flag_in(tree.get(), "over");
    bill.problems = stored_messages(tree.get(), "problems");
    for (const cJSON* item : items_in(tree.get(), "statements")) {
        if (bill.total_of(bill.statements.emplace_back(statement_in(item))) != cents_in(item, "total")) {
            return std::nullopt;
        }
    }
    return bill.total() == cents_in(tree.get(), "total") ? std::optional(std::move(bill)) : std::nullopt;
}

}  // namespace gpu_report
