#include "reporter/reports/bill/bill_view.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "reporter/model/coverage.h"
#include "reporter/render/fields.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "reporter/util/number_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

// A statement as both the terminal and the page show it.
struct StatementSheet {
    struct Part {
        std::vector<Message> titles;
        size_t text_columns = 1;  // the others are figures
        std::vector<std::vector<std::string>> rows = {};
        bool ends_with_total = false;
    };
    Message title;
    std::vector<Message> facts;
    std::vector<Part> parts;
    std::vector<Message> notes;
};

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

StatementSheet::Part lines_part(const Statement& statement, const Bill& bill) {
    StatementSheet::Part part{
        {"label_item"_msg, "label_quantity"_msg, "label_rate"_msg,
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
                         (is_marked ? mark_for(statement.has_gap, statement.is_estimate) : "") +
                             format_money(bill.total_of(statement))});
    return part;
}

StatementSheet::Part shares_part(const std::vector<BillShare>& shares, MessageId first, MessageId last,
                                 Message (*describe_name)(std::string_view)) {
    StatementSheet::Part part{{first, "label_gpu_hours"_msg, "label_cpu_hours"_msg, last}};
    for (const BillShare& share : shares) {
        part.rows.push_back({describe_name(share.name).text(), format_amount(share.gpu_hours),
                             format_amount(share.cpu_hours), format_money(share.amount)});
    }
    return part;
}

StatementSheet::Part accounts_part(const Statement& statement) {
    std::map<std::string, std::optional<Cents>> amounts;
    for (const BillLine& line : statement.lines) {
        std::optional<Cents>& sum = amounts.try_emplace(line.account, 0).first->second;
        sum = sum && line.amount ? std::optional(*sum + *line.amount) : std::nullopt;
    }
    StatementSheet::Part part{{"label_account"_msg, "label_amount"_msg}};
    for (const auto& [account, amount] : amounts) {
        if (amounts.size() > 1) {
            part.rows.push_back({account, format_money(amount)});
        }
    }
    return part;
}

StatementSheet sheet_of(const Statement& statement, const Bill& bill) {
    StatementSheet sheet{"statement_title"_msg(statement.account, bill.period), {}, {}, {}};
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
    StatementSheet::Part budgets{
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
    std::erase_if(sheet.parts, [](const StatementSheet::Part& part) { return part.rows.empty(); });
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

std::string html_text(std::string_view text) {
    std::string safe;
    for (const char c : printable(text)) {
        safe += std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                             : fmt::format("&#{};", int{c});
    }
    return safe;
}

std::string html_table(const StatementSheet::Part& part) {
    const auto row_of = [&](const std::vector<std::string>& cells, const char* tag) {
        std::string row;
        for (size_t i = 0; i < cells.size(); ++i) {
            row += fmt::format("<{0}{1}>{2}</{0}>\n", tag, i < part.text_columns ? "" : " class=\"figure\"",
                               html_text(cells[i]));
        }
        return row;
    };
    std::string table = "<table>\n<thead><tr>" + row_of(texts_of(part.titles), "th") + "</tr></thead>\n";
    for (const auto& cells : part.rows) {
        table += (part.ends_with_total && &cells == &part.rows.back() ? "<tr class=\"total\">" : "<tr>") +
                 row_of(cells, "td") + "</tr>\n";
    }
    return table + "</table>\n";
}

constexpr const char* k_statement_style = R"(
body { font: 11pt/1.45 system-ui, sans-serif; color: #111; background: #fff; max-width: 46rem; margin: 2rem auto; padding: 0 1rem }
section + section { break-before: page; margin-top: 4rem }
h1 { font-size: 1.5rem; margin: 0 0 .5rem }
p { margin: .15rem 0; color: #444 }
table { width: 100%; border-collapse: collapse; margin: 1.5rem 0 }
tr { break-inside: avoid }
th, td { text-align: left; padding: .3rem .5rem; border-bottom: 1px solid #ddd; overflow-wrap: break-word }
th { border-bottom-color: #111 }
.figure { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
.total td { font-weight: 700; border-top: 2px solid #111; border-bottom: 0 }
@media screen and (max-width: 30rem) { table { font-size: 9pt } th, td { padding: .3rem .2rem } }
@page { margin: 18mm }
@media print { body { margin: 0; max-width: none } section + section { margin-top: 0 } }
)";

}  // namespace

std::string bill_text(const Bill& bill, const Style& style) {
    std::string text = bill.statements.empty() ? style.line("no_statement_for"_msg(bill.period)) : "";
    for (const Statement& statement : bill.statements) {
        const StatementSheet sheet = sheet_of(statement, bill);
        text += (text.empty() ? "" : "\n\n") + style.line(sheet.title, ink::k_bold);
        std::ranges::for_each(sheet.facts, [&](const Message& fact) { text += style.line(fact); });
        for (const StatementSheet::Part& part : sheet.parts) {
            std::vector<Table::Column> columns;
            for (const std::string& title : texts_of(part.titles)) {
                columns.push_back({verbatim(to_upper(printable(title))),
                                   columns.empty()                      ? Table::Column::shrinks
                                   : columns.size() < part.text_columns ? Table::Column::left
                                                                        : Table::Column::right});
            }
            Table table(std::move(columns));
            std::ranges::for_each(part.rows, [&](const auto& cells) {
                table.add({cells.begin(), cells.end()});
            });
            text += "\n" + table.draw(style);
        }
        text += "\n";
        std::ranges::for_each(sheet.notes, [&](const Message& note) { text += style.note(note); });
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
    const Message title = bill.statements.size() == 1 ? sheet_of(bill.statements.front(), bill).title
                                                      : "statements_title"_msg(bill.period);
    std::string language = current_wording().language;
    std::ranges::replace(language, '_', '-');
    std::string page = fmt::format(
        "<!doctype html>\n<html lang=\"{}\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
        "content=\"width=device-width, initial-scale=1\">\n<title>{}</title>\n<style>{}</style>\n",
        html_text(language), html_text(title.text()), k_statement_style);
    const auto add_paragraph = [&](const Message& text) {
        page += "<p>" + html_text(text.text()) + "</p>\n";
    };
    if (bill.statements.empty()) {
        add_paragraph("no_statement_for"_msg(bill.period));
    }
    for (const Statement& statement : bill.statements) {
        const StatementSheet sheet = sheet_of(statement, bill);
        page += "<section>\n<h1>" + html_text(sheet.title.text()) + "</h1>\n";
        std::ranges::for_each(sheet.facts, add_paragraph);
        std::ranges::for_each(sheet.parts,
                              [&](const StatementSheet::Part& part) { page += html_table(part); });
        std::ranges::for_each(sheet.notes, add_paragraph);
        page += "</section>\n";
    }
    return page + "</html>\n";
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
    std::string text = fields_of({}).csv_header();
    for (const BillLine* line : bill.distinct_lines()) {
        text += fields_of(*line).csv_row();
    }
    return text;
}

}  // namespace gpu_report
