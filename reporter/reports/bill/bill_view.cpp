#include "reporter/reports/bill/bill_view.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "reporter/model/coverage.h"
#include "reporter/render/fields.h"
#include "reporter/render/sheet.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// With enough decimals that a reader can check the amount.
std::string quantity_text(double quantity) {
    const int64_t scaled = std::llround(quantity * 10'000);
    return fmt::format("{}.{:04}", with_commas(scaled / 10'000), scaled % 10'000);
}

std::string rate_text(std::optional<double> rate) {
    std::string text = rate ? fmt::format("{:.12f}", *rate) : k_unknown;
    return rate ? text.erase(std::max(text.find_last_not_of('0') + 1, text.find('.') + 3)) : text;
}

bool has_several_parents(const Statement& statement) {
    std::set<std::string_view> parents;
    for (const BillLine& line : statement.lines) {
        if (line.account == statement.account) {
            parents.insert(line.parents.empty() ? std::string_view() : line.parents.back());
        }
    }
    return parents.size() > 1;
}

Sheet::Part lines_part(const Statement& statement, const Bill& bill) {
    Sheet::Part part{{"label_item"_msg, "label_quantity"_msg, "label_rate"_msg,
                      bill.currency.empty() ? "label_amount"_msg : "label_amount_in"_msg(bill.currency)},
                     1,
                     {},
                     true};
    const bool names_clusters = std::ranges::any_of(statement.lines, [&](const BillLine& line) {
        return !line.cluster.empty() && !statement.lines.front().cluster.empty() &&
               line.cluster != statement.lines.front().cluster;
    });
    const bool has_moved = has_several_parents(statement);
    for (const BillLine& line : statement.lines) {
        const bool is_use = line.kind != "credit" && line.kind != "adjustment";
        Message item = line.item;
        if (names_clusters && !line.cluster.empty()) {
            item = "item_on_cluster"_msg(item, line.cluster);
        }
        if (has_moved && line.account == statement.account && !line.parents.empty()) {
            item = "item_under_account"_msg(item, line.parents.back());
        }
        if (!line.note.empty()) {
            item = "with_particulars"_msg(item, line.note);
        }
        part.rows.push_back({about(line.account == statement.account ? "" : line.account, item).text(),
                             is_use ? quantity_text(line.quantity) : "", is_use ? rate_text(line.rate) : "",
                             format_money(line.amount)});
    }
    // Once the period is closed, the total is what is owed.
    const bool is_marked = bill.closed.empty() && statement.is_priced();
    part.rows.push_back({Message("label_total"_msg).text(), "", "",
                         (is_marked ? mark_for(statement.has_gap, statement.is_estimate) : FigureMark()) +
                             format_money(bill.total_of(statement))});
    return part;
}

Sheet::Part shares_part(const std::vector<BillShare>& shares, MessageId first, MessageId last,
                        Message (*describe_name)(std::string_view)) {
    Sheet::Part part{{first, "label_gpu_hours"_msg, "label_cpu_hours"_msg, last}};
    for (const BillShare& share : shares) {
        part.rows.push_back({describe_name(share.name).text(), format_amount(share.gpu_hours),
                             format_amount(share.cpu_hours), format_money(share.amount)});
    }
    return part;
}

Sheet::Part accounts_part(const Statement& statement) {
    std::map<std::string, std::optional<Cents>> amounts;
    for (const BillLine& line : statement.lines) {
        std::optional<Cents>& sum = amounts.try_emplace(line.account, 0).first->second;
        sum = sum && line.amount ? std::optional(*sum + *line.amount) : std::nullopt;
    }
    Sheet::Part part{{"label_account"_msg, "label_amount"_msg}};
    for (const auto& [account, amount] : amounts) {
        if (amounts.size() > 1) {
            part.rows.push_back({account, format_money(amount)});
        }
    }
    return part;
}

Sheet sheet_of(const Statement& statement, const Bill& bill) {
    Sheet sheet{"statement_title"_msg(statement.account, bill.period), {}, {}, {}};
    if (!bill.issuer.empty()) {
        sheet.facts.push_back(verbatim(bill.issuer));
    }
    sheet.facts.push_back(sentence(joined({"window_in_zone"_msg(bill.first_day, bill.last_day, bill.timezone),
                                           !bill.closed.empty() ? "closed_on"_msg(bill.closed.substr(0, 10))
                                           : bill.is_over       ? "draft_not_closed"_msg
                                                                : "draft_not_over"_msg},
                                          ". ")));
    if (has_several_parents(statement)) {
        sheet.facts.emplace_back("account_has_moved"_msg);
    } else if (!statement.parent.empty()) {
        sheet.facts.push_back("parent_includes_amounts"_msg(statement.parent));
    }
    Sheet::Part budgets{
        {"label_budget"_msg, "label_unit"_msg, "label_limit"_msg, "label_used"_msg, "label_left"_msg}, 2};
    for (const BudgetLeft& budget : statement.budgets) {
        const auto text = [](double value) { return format_money(std::llround(value * 100)); };
        budgets.rows.push_back({budget.period, describe_budget_unit(budget.unit).text(), text(budget.limit),
                                mark_for(!budget.is_complete, budget.is_estimate) + text(budget.used),
                                mark_for_rest(!budget.is_complete, budget.is_estimate) + text(budget.left)});
    }
    sheet.parts = {lines_part(statement, bill), accounts_part(statement),
                   shares_part(statement.users, "label_user"_msg, "label_amount"_msg, verbatim),
                   shares_part(statement.not_charged, "label_not_charged"_msg, "label_would_have_cost"_msg,
                               describe_not_charged),
                   budgets};
    std::erase_if(sheet.parts, [](const Sheet::Part& part) { return part.rows.empty(); });
    if (statement.measured_gpu_hours > 0) {
        sheet.notes.push_back("statement_waste"_msg(format_amount(statement.idle_gpu_hours),
                                                    format_amount(statement.measured_gpu_hours)));
    } else if (statement.gpu_hours > 0) {
        sheet.notes.emplace_back("statement_waste_unknown"_msg);
    }
    // Version 0.1 kept them only for the whole bill.
    for (const Message& problem :
         statement.problems.empty() && !statement.is_complete() ? bill.problems : statement.problems) {
        sheet.notes.push_back(bill.closed.empty() ? "statement_incomplete"_msg(problem)
                                                  : "closed_while_incomplete"_msg(problem));
    }
    sheet.notes.emplace_back("how_amounts_are_rounded"_msg);
    return sheet;
}

}  // namespace

std::string bill_text(const Bill& bill, const Style& style) {
    std::string text = bill.statements.empty() ? style.line("no_statement_for"_msg(bill.period)) : "";
    for (const Statement& statement : bill.statements) {
        text += (text.empty() ? "" : "\n\n") + sheet_text(sheet_of(statement, bill), style);
    }
    if (bill.statements.size() > 1) {
        text +=
            "\n" +
            style.line("total_of_all_accounts"_msg(trim(format_money(bill.total()) + " " + bill.currency)),
                       ink::k_bold);
    }
    return text;
}

std::string bill_html(const Bill& bill) {
    std::vector<Sheet> sheets;
    for (const Statement& statement : bill.statements) {
        sheets.push_back(sheet_of(statement, bill));
    }
    if (sheets.empty()) {
        sheets.push_back(
            {"statements_title"_msg(bill.period), {"no_statement_for"_msg(bill.period)}, {}, {}});
    }
    return sheets_html(sheets.size() == 1 ? sheets.front().title : "statements_title"_msg(bill.period),
                       sheets);
}

std::string bill_csv(const Bill& bill) {
    std::map<std::string_view, const Statement*> statements;
    for (const Statement& statement : bill.statements) {
        statements[statement.account] = &statement;
    }
    const Statement none;
    const auto fields_of = [&](const BillLine& line) {
        // That of its own account, or else of the nearest one above it.
        auto found = statements.find(line.account);
        for (auto parent = line.parents.rbegin(); found == statements.end() && parent != line.parents.rend();
             ++parent) {
            found = statements.find(*parent);
        }
        const Statement& statement = found != statements.end() ? *found->second
                                     : bill.statements.empty() ? none
                                                               : bill.statements.front();
        return Fields()
            .add("period", bill.period)
            .add("account", line.account)
            .add_text("cluster", line.cluster)
            .add("kind", line.kind)
            .add("item", line.item)
            .add_text("note", line.note)
            .add("quantity", line.quantity)
            .add("rate", line.rate)
            .add("amount", money_number(line.amount))
            .add_text("currency", bill.currency)
            .add("complete", line.is_complete && !statement.has_gap && !statement.is_estimate)
            .add_text("closed", bill.closed)
            .add_text("parent", line.parents.empty() ? "" : line.parents.back())
            .add("problems", joined(statement.problems, "; "));
    };
    const BillLine blank;
    return csv_of(
        bill.distinct_lines(), [&](const BillLine* line) { return fields_of(*line); }, &blank);
}

}  // namespace gpu_report
