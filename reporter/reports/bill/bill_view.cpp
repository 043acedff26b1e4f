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
        std::vector<std::string> titles;
        size_t text_columns = 1;  // the others are figures
        std::vector<std::vector<std::string>> rows = {};
        bool ends_with_total = false;
    };
    std::string title;
    std::vector<std::string> facts;
    std::vector<Part> parts;
    std::vector<std::string> notes;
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
        {"Item", "Quantity", "Rate", std::string(trim("Amount " + bill.currency))}, 1, {}, true};
    const bool names_clusters = std::ranges::any_of(statement.lines, [&](const BillLine& line) {
        return !line.cluster.empty() && !statement.lines.front().cluster.empty() &&
               line.cluster != statement.lines.front().cluster;
    });
    const bool has_moved = has_several_parents(statement);
    for (const BillLine& line : statement.lines) {
        const bool is_use = line.kind != "credit" && line.kind != "adjustment";
        part.rows.push_back({(line.account == statement.account ? "" : line.account + ": ") + line.item +
                                 (names_clusters && !line.cluster.empty() ? " on " + line.cluster : "") +
                                 (has_moved && line.account == statement.account && !line.parents.empty()
                                      ? " under " + line.parents.back()
                                      : "") +
                                 (line.note.empty() ? "" : " (" + line.note + ")"),
                             is_use ? quantity_text(line.quantity) : "", is_use ? rate_text(line.rate) : "",
                             format_money(line.amount)});
    }
    // Once the period is closed, the total is what is owed.
    const bool is_marked = bill.closed.empty() && statement.is_priced();
    part.rows.push_back({"Total", "", "",
                         (is_marked ? mark_for(statement.has_gap, statement.is_estimate) : "") +
                             format_money(bill.total_of(statement))});
    return part;
}

StatementSheet::Part shares_part(const std::vector<BillShare>& shares, const char* first, const char* last) {
    StatementSheet::Part part{{first, "GPU-hours", "CPU-hours", last}};
    for (const BillShare& share : shares) {
        part.rows.push_back({share.name, format_amount(share.gpu_hours), format_amount(share.cpu_hours),
                             format_money(share.amount)});
    }
    return part;
}

StatementSheet::Part accounts_part(const Statement& statement) {
    std::map<std::string, std::optional<Cents>> amounts;
    for (const BillLine& line : statement.lines) {
        std::optional<Cents>& sum = amounts.try_emplace(line.account, 0).first->second;
        sum = sum && line.amount ? std::optional(*sum + *line.amount) : std::nullopt;
    }
    StatementSheet::Part part{{"Account", "Amount"}};
    for (const auto& [account, amount] : amounts) {
        if (amounts.size() > 1) {
            part.rows.push_back({account, format_money(amount)});
        }
    }
    return part;
}

StatementSheet sheet_of(const Statement& statement, const Bill& bill) {
    StatementSheet sheet{fmt::format("Statement for {}, {}", statement.account, bill.period), {}, {}, {}};
    if (!bill.issuer.empty()) {
        sheet.facts.push_back(bill.issuer);
    }
    sheet.facts.push_back(fmt::format("{} to {} ({}). {}", bill.first_day, bill.last_day, bill.timezone,
                                      !bill.closed.empty() ? "Closed on " + bill.closed.substr(0, 10) + "."
                                      : bill.is_over       ? "Draft: the period is not closed."
                                                           : "Draft: the period is not over."));
    if (has_several_parents(statement)) {
        sheet.facts.emplace_back(
            "The account has moved. Each amount is included in the statement for its parent at the time.");
    } else if (!statement.parent.empty()) {
        sheet.facts.push_back(fmt::format("The statement for {} includes these amounts.", statement.parent));
    }
    StatementSheet::Part budgets{{"Budget", "Unit", "Limit", "Used", "Left"}, 2};
    for (const BudgetLeft& budget : statement.budgets) {
        const auto text = [](double value) { return format_money(std::llround(value * 100)); };
        budgets.rows.push_back({budget.period, budget.unit, text(budget.limit),
                                mark_for(!budget.is_complete, budget.is_estimate) + text(budget.used),
                                mark_for_rest(!budget.is_complete, budget.is_estimate) + text(budget.left)});
    }
    sheet.parts = {lines_part(statement, bill), accounts_part(statement),
                   shares_part(statement.users, "User", "Amount"),
                   shares_part(statement.not_charged, "Not charged", "Would have cost"), budgets};
    std::erase_if(sheet.parts, [](const StatementSheet::Part& part) { return part.rows.empty(); });
    if (statement.measured_gpu_hours > 0) {
        sheet.notes.push_back(fmt::format("Waste: {} GPU-hours were idle, of the {} that were measured.",
                                          format_amount(statement.idle_gpu_hours),
                                          format_amount(statement.measured_gpu_hours)));
    } else if (statement.gpu_hours > 0) {
        sheet.notes.emplace_back("Waste is unknown, because none of this GPU time was measured.");
    }
    // Version 0.1 kept them only for the whole bill.
    for (const std::string& problem :
         statement.problems.empty() && !statement.is_complete() ? bill.problems : statement.problems) {
        sheet.notes.push_back((bill.closed.empty() ? "Incomplete: " : "Closed while incomplete: ") + problem +
                              ".");
    }
    sheet.notes.emplace_back("Each amount is its quantity times its rate, rounded half up to two decimals.");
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
    std::string table = "<table>\n<thead><tr>" + row_of(part.titles, "th") + "</tr></thead>\n";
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
    std::string text =
        bill.statements.empty() ? style.line("There is no statement for " + bill.period + ".") : "";
    for (const Statement& statement : bill.statements) {
        const StatementSheet sheet = sheet_of(statement, bill);
        text += (text.empty() ? "" : "\n\n") + style.line(printable(sheet.title), ink::k_bold);
        std::ranges::for_each(sheet.facts,
                              [&](const std::string& fact) { text += style.line(printable(fact)); });
        for (const StatementSheet::Part& part : sheet.parts) {
            std::vector<Table::Column> columns;
            for (const std::string& title : part.titles) {
                columns.push_back({to_upper(printable(title)), columns.empty() ? Table::Column::shrinks
                                                               : columns.size() < part.text_columns
                                                                   ? Table::Column::left
                                                                   : Table::Column::right});
            }
            Table table(std::move(columns));
            std::ranges::for_each(part.rows, [&](const auto& cells) {
                table.add({cells.begin(), cells.end()});
            });
            text += "\n" + table.draw(style);
        }
        text += "\n";
        std::ranges::for_each(sheet.notes,
                              [&](const std::string& note) { text += style.note(printable(note)); });
    }
    if (bill.statements.size() > 1) {
        text += "\n" + style.line(trim(fmt::format("All accounts, each counted once: {} {}",
                                                   format_money(bill.total()), printable(bill.currency))),
                                  ink::k_bold);
    }
    return text;
}

std::string bill_html(const Bill& bill) {
    std::string page = fmt::format(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
        "content=\"width=device-width, initial-scale=1\">\n<title>{}</title>\n<style>{}</style>\n",
        html_text(bill.statements.size() == 1 ? sheet_of(bill.statements.front(), bill).title
                                              : "Statements for " + bill.period),
        k_statement_style);
    const auto add_paragraph = [&](const std::string& text) { page += "<p>" + html_text(text) + "</p>\n"; };
    if (bill.statements.empty()) {
        add_paragraph("There is no statement for " + bill.period + ".");
    }
    for (const Statement& statement : bill.statements) {
        const StatementSheet sheet = sheet_of(statement, bill);
        page += "<section>\n<h1>" + html_text(sheet.title) + "</h1>\n";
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
            .add("problems", join(statement.problems, "; "));
    };
    std::string text = fields_of({}).csv_header();
    for (const BillLine* line : bill.distinct_lines()) {
        text += fields_of(*line).csv_row();
    }
    return text;
}

}  // namespace gpu_report
