#include "reporter/render/sheet.h"

#include <fmt/format.h>

#include <algorithm>

#include "reporter/messages/wording.h"
#include "reporter/render/table.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Plot = Sheet::Part::Plot;

constexpr size_t k_bar_width = 24;
constexpr double k_plot_width = 700;
constexpr size_t k_most_ranked_bars = 12;

// From 0 to 1.
double length_of(const Plot& plot, size_t row) {
    const double most = std::ranges::max(plot.values).value_or(0);
    return most > 0 ? std::max(plot.values[row].value_or(0), 0.0) / most : 0;
}

std::string html_table(const Sheet::Part& part) {
    const auto row_of = [&](const std::vector<std::string>& cells, const char* tag) {
        std::string row;
        for (size_t i = 0; i < cells.size(); ++i) {
            row += fmt::format("<{0}{1}>{2}</{0}>\n", tag, i < part.text_columns ? "" : " class=\"figure\"",
                               html_text(cells[i]));
        }
        return row;
    };
    std::string table = (part.titles.size() > 5 ? "<div class=\"scrolls\"><table class=\"wide\">\n<thead><tr>"
                                                : "<div><table>\n<thead><tr>") +
                        row_of(texts_of(part.titles), "th") + "</tr></thead>\n";
    for (const auto& cells : part.rows) {
        table += (part.ends_with_total && &cells == &part.rows.back() ? "<tr class=\"total\">" : "<tr>") +
                 row_of(cells, "td") + "</tr>\n";
    }
    return table + "</table></div>\n";
}

constexpr const char* k_sheet_style = R"(
body { font: 11pt/1.45 system-ui, sans-serif; color: #111; background: #fff; max-width: 46rem; margin: 2rem auto; padding: 0 1rem }
section + section { break-before: page; margin-top: 4rem }
h1 { font-size: 1.5rem; margin: 0 0 .5rem }
p { margin: .15rem 0; color: #444 }
table { width: 100%; border-collapse: collapse; margin: 1.5rem 0 }
tr { break-inside: avoid }
th, td { text-align: left; padding: .3rem .5rem; border-bottom: 1px solid #ddd; overflow-wrap: break-word }
th { border-bottom-color: #111 }
.figure { text-align: right; font-variant-numeric: tabular-nums }
td.figure { white-space: nowrap }
.total td { font-weight: 700; border-top: 2px solid #111; border-bottom: 0 }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; break-after: avoid }
figure { margin: .5rem 0; break-inside: avoid; break-after: avoid }
figcaption { font-size: 9pt; color: #444 }
svg { width: 100%; height: auto; font-size: 11px; print-color-adjust: exact }
svg rect { fill: #2f6fb3 }
svg text { fill: #333 }
svg line { stroke: #999 }
table.wide { font-size: 9pt }
@media screen { .scrolls { overflow-x: auto } }
@media screen and (max-width: 30rem) { table { font-size: 9pt } th, td { padding: .3rem .2rem } }
@page { margin: 18mm }
@media print { body { margin: 0; max-width: none } section + section { margin-top: 0 } }
)";

std::string svg_text(double x, double y, const char* anchor, std::string_view text) {
    return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
                       html_text(text));
}

std::string svg_bar(double x, double y, double width, double height) {
    return fmt::format("<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\"/>\n", x, y, width,
                       height);
}

// Returns its height. Only the tallest column has its figure, as the table follows.
double draw_columns(const Sheet::Part& part, const Plot& plot, std::string& svg) {
    constexpr double k_base = 130;
    constexpr double k_margin = 35;
    const double step = (k_plot_width - 2 * k_margin) / static_cast<double>(plot.values.size());
    const auto named_every =
        static_cast<size_t>(static_cast<double>(part.rows.front().front().size()) * 7 / step) + 1;
    const auto tallest = static_cast<size_t>(std::ranges::max_element(plot.values) - plot.values.begin());
    for (size_t row = 0; row < plot.values.size(); ++row) {
        const double middle = k_margin + step * (static_cast<double>(row) + 0.5);
        const double height = length_of(plot, row) * (k_base - 16);
        const double width = std::min(step * 0.75, 60.0);
        svg += svg_bar(middle - width / 2, k_base - height, width, height);
        svg += row == tallest || !plot.values[row]
                   ? svg_text(middle, k_base - height - 4, "middle", part.rows[row][plot.column])
                   : "";
        svg += row % named_every == 0 ? svg_text(middle, k_base + 14, "middle", part.rows[row].front()) : "";
    }
    svg += fmt::format("<line x1=\"0\" x2=\"{0}\" y1=\"{1}\" y2=\"{1}\"/>\n", k_plot_width, k_base);
    return k_base + 20;
}

double draw_bars(const Sheet::Part& part, const Plot& plot, std::string& svg) {
    constexpr double k_left = 140;
    double y = 0;
    for (size_t row = 0; row < std::min(plot.values.size(), k_most_ranked_bars); ++row) {
        const double width = length_of(plot, row) * (k_plot_width - k_left - 110);
        svg += svg_text(k_left - 6, y + 12, "end", shorten(printable(part.rows[row].front()), 20)) +
               svg_bar(k_left, y + 2, width, 13) +
               svg_text(k_left + width + 6, y + 12, "start", part.rows[row][plot.column]);
        y += 18;
    }
    return y;
}

std::string html_plot(const Sheet::Part& part, const Plot& plot) {
    std::string svg;
    const double height = plot.is_over_time ? draw_columns(part, plot, svg) : draw_bars(part, plot, svg);
    return fmt::format(
        "<figure><figcaption>{0}</figcaption>\n<svg viewBox=\"0 0 {1} {2}\" role=\"img\" "
        "aria-label=\"{0}\">\n{3}</svg></figure>\n",
        html_text(part.titles[plot.column].text()), k_plot_width, height, svg);
}

std::string part_text(const Sheet::Part& part, const Style& style) {
    std::vector<Table::Column> columns;
    for (const std::string& title : texts_of(part.titles)) {
        columns.push_back({verbatim(to_upper(printable(title))),
                           columns.empty()                      ? Table::Column::shrinks
                           : columns.size() < part.text_columns ? Table::Column::left
                                                                : Table::Column::right,
                           std::max(static_cast<int>(columns.size()) - 4, 0)});
    }
    const bool has_bars = !part.plots.empty() && part.titles.size() <= 4;
    columns.resize(columns.size() + (has_bars ? 1 : 0));
    Table table(std::move(columns));
    for (size_t row = 0; row < part.rows.size(); ++row) {
        Table::Row cells(part.rows[row].begin(), part.rows[row].end());
        if (has_bars) {
            cells.emplace_back(style.bar(length_of(part.plots.front(), row), k_bar_width), ink::k_cyan);
        }
        table.add(cells);
    }
    std::string text =
        (part.heading.empty() ? "" : style.line(part.heading, ink::k_bold)) + table.draw(style);
    std::ranges::for_each(part.notes, [&](const Message& note) { text += style.line(note); });
    return text;
}

}  // namespace

std::string html_text(std::string_view text) {
    std::string safe;
    for (const char c : printable(text)) {
        safe += std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                             : fmt::format("&#{};", int{c});
    }
    return safe;
}

std::string sheet_text(const Sheet& sheet, const Style& style) {
    std::string text = style.line(sheet.title, ink::k_bold);
    std::ranges::for_each(sheet.facts, [&](const Message& fact) { text += style.line(fact); });
    std::ranges::for_each(sheet.parts,
                          [&](const Sheet::Part& part) { text += "\n" + part_text(part, style); });
    text += "\n";
    std::ranges::for_each(sheet.notes, [&](const Message& note) { text += style.note(note); });
    return text;
}

std::string sheets_html(const Message& title, const std::vector<Sheet>& sheets) {
    std::string language = current_wording().language;
    std::ranges::replace(language, '_', '-');
    std::string page = fmt::format(
        "<!doctype html>\n<html lang=\"{}\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
        "content=\"width=device-width, initial-scale=1\">\n<title>{}</title>\n<style>{}</style>\n",
        html_text(language), html_text(title.text()), k_sheet_style);
    const auto add_paragraph = [&](const Message& text) {
        page += "<p>" + html_text(text.text()) + "</p>\n";
    };
    for (const Sheet& sheet : sheets) {
        page += "<section>\n<h1>" + html_text(sheet.title.text()) + "</h1>\n";
        std::ranges::for_each(sheet.facts, add_paragraph);
        for (const Sheet::Part& part : sheet.parts) {
            page += part.heading.empty() ? "" : "<h2>" + html_text(part.heading.text()) + "</h2>\n";
            for (const Plot& plot : part.plots) {
                page += plot.values.size() > 1 ? html_plot(part, plot) : "";
            }
            page += html_table(part);
            std::ranges::for_each(part.notes, add_paragraph);
        }
        page += sheet.parts.empty() || sheet.parts.back().notes.empty() ? "" : "<br>\n";
        std::ranges::for_each(sheet.notes, add_paragraph);
        page += "</section>\n";
    }
    return page + "</html>\n";
}

}  // namespace gpu_report
