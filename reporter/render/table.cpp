#include "reporter/render/table.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "reporter/util/display_text.h"
#include "reporter/util/parallel.h"
#include "spank/base/short_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_gap = 2;
constexpr size_t k_narrowest = 8;
constexpr size_t k_rows_a_part = 1024;
// For the lines that a caller puts around a table.
constexpr size_t k_spare_bytes = 4096;

// With its width.
std::pair<std::string_view, size_t> take_cell(std::string_view& cells) {
    size_t size = 0;
    bool is_ascii = true;
    for (; cells[size] != '\t'; ++size) {
        is_ascii &= static_cast<unsigned char>(cells[size]) < 0x80;
    }
    const std::string_view cell = cells.substr(0, size);
    cells.remove_prefix(size + 1);
    return {cell, is_ascii ? size : display_width(cell)};
}

}  // namespace

Table::Cell::Cell(std::string_view text, std::string_view ink) : shown(printable(text)), colour(ink) {}

Table::Table(std::vector<Column> columns) : m_columns(std::move(columns)) {}

void Table::Part::add(const Row& row) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
        if (!row[i].colour.empty()) {
            colours.emplace_back(cells.size(), row[i].colour);
        }
        widths[i] = std::max(widths[i], display_width(row[i].shown));
        cells.append(row[i].shown).push_back('\t');
    }
    cells += '\n';
    ++rows;
}

size_t Table::rows() const {
    size_t count = 0;
    std::ranges::for_each(m_parts, [&](const Part& part) { count += part.rows; });
    return count;
}

Table::Part& Table::last_part() {
    return m_parts.empty() ? m_parts.emplace_back() : m_parts.back();
}

void Table::add(const Row& row) {
    last_part().add(row);
}

void Table::add_many(size_t count, const std::function<void(size_t number, Row& row)>& fill) {
    make_parts_in_order(count, k_rows_a_part, [&](size_t first, size_t end) {
        Part part;
        Row row;
        for (size_t number = first; number < end; ++number) {
            row.clear();
            fill(number, row);
            part.add(row);
        }
        return [this, part = std::move(part)]() mutable { m_parts.push_back(std::move(part)); };
    });
}

void Table::add_shown(std::string lines) {
    Part part{std::move(lines), 0, std::vector<size_t>(m_columns.size())};
    for (std::string_view rest = part.cells; !rest.empty(); rest.remove_prefix(1), ++part.rows) {
        for (size_t i = 0; rest.front() != '\n'; ++i) {
            part.widths.at(i) = std::max(part.widths.at(i), take_cell(rest).second);
        }
    }
    if (part.rows > 0) {
        m_parts.push_back(std::move(part));
    }
}

void Table::add_note(const Message& message) {
    if (!message.empty()) {
        last_part().notes.emplace(last_part().rows, printable(message.text()));
    }
}

struct Table::Layout {
    std::vector<size_t> shown;  // places among the columns
    std::vector<size_t> widths;
    size_t gap = k_gap;
    std::vector<Message> left_out = {};

    size_t total() const {
        return std::accumulate(shown.begin(), shown.end(), gap * (shown.size() - 1),
                               [&](size_t sum, size_t column) { return sum + widths[column]; });
    }
    // Takes from the widest first, until it fits or each is down to its `least`.
    bool fit_into(size_t available, const std::function<size_t(size_t column)>& least) {
        for (size_t excess = total() - std::min(total(), available); excess > 0; --excess) {
            const auto spare_width = [&](size_t column) {
                return widths[column] > least(column) ? widths[column] : 0;
            };
            const size_t widest = std::ranges::max(shown, {}, spare_width);
            if (spare_width(widest) == 0) {
                return false;
            }
            --widths[widest];
        }
        return true;
    }
};

// Free text is cut first, then the gaps are narrowed, then columns go, and only then are names cut. A figure
// never is.
Table::Layout Table::layout_for(size_t available) const {
    Layout whole{std::vector<size_t>(m_columns.size()), {}};
    for (const Column& column : m_columns) {
        whole.widths.push_back(display_width(column.title.text()));
    }
    for (const Part& part : m_parts) {
        for (size_t i = 0; i < part.widths.size(); ++i) {
            whole.widths.at(i) = std::max(whole.widths.at(i), part.widths[i]);
        }
    }
    std::iota(whole.shown.begin(), whole.shown.end(), 0);
    const auto least_of = [&](Column::Kind kind) {
        return [this, kind](size_t i) {
            return m_columns[i].kind == kind ? std::max(k_narrowest, display_width(m_columns[i].title.text()))
                                             : SIZE_MAX;
        };
    };
    for (;;) {
        Layout layout = whole;
        for (const size_t gap : {k_gap, size_t{1}}) {
            layout = whole;
            layout.gap = gap;
            if (available == 0 || layout.fit_into(available, least_of(Column::shrinks))) {
                return layout;
            }
        }
        const size_t next =
            std::ranges::max(whole.shown, {}, [&](size_t i) { return std::pair(m_columns[i].spare, i); });
        if (m_columns[next].spare == 0) {
            layout.fit_into(available, least_of(Column::left));
            return layout;
        }
        std::erase(whole.shown, next);
        whole.left_out.push_back(m_columns[next].title);
    }
}

std::string Table::draw(const Part& part, const Layout& layout, const Style& style) const {
    std::string text;
    text.reserve((layout.total() + 1) * part.rows);
    auto note = part.notes.begin();
    auto colour = part.colours.begin();
    std::string_view rest = part.cells;
    std::string line;
    std::string changed;
    for (size_t row = 0; row < part.rows; ++row, rest.remove_prefix(1)) {
        // The cells are written over its blanks.
        line.assign(layout.total(), ' ');
        size_t at = 0;
        auto shown = layout.shown.begin();
        for (size_t i = 0; rest.front() != '\n'; ++i) {
            const bool has_colour =
                colour != part.colours.end() && colour->first == part.cells.size() - rest.size();
            const std::string_view ink = has_colour ? colour++->second : "";
            auto [cell, width] = take_cell(rest);
            if (shown == layout.shown.end() || *shown != i) {
                continue;
            }
            ++shown;
            if (width > layout.widths[i]) {
                cell = changed = shorten(cell, layout.widths[i]);
                width = display_width(cell);
            }
            if (has_colour) {
                cell = changed = style.paint(cell, ink);
            }
            const size_t padding = layout.widths[i] - std::min(layout.widths[i], width);
            line.resize(std::max(line.size(), at + padding + cell.size()), ' ');
            copy_short(cell, &line[at + (m_columns[i].kind == Column::right ? padding : 0)]);
            at += padding + cell.size() + layout.gap;
        }
        text.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
        for (; note != part.notes.end() && note->first <= row + 1; ++note) {
            text += wrap("    " + note->second, style.page_width(), "    ");
        }
    }
    return text;
}

std::string Table::draw(const Style& style) const {
    const Layout layout = layout_for(style.width);
    Row titles;
    std::ranges::for_each(m_columns,
                          [&](const Column& column) { titles.emplace_back(column.title, ink::k_bold); });
    Part head;
    head.add(titles);
    std::string text = draw(head, layout, style);
    text.reserve((layout.total() + 1) * (rows() + 1) + k_spare_bytes);
    make_in_order(m_parts.size(), k_lanes, [&](size_t part, size_t) {
        return [&text, lines = draw(m_parts[part], layout, style)] { text += lines; };
    });
    text += layout.left_out.empty() ? "" : style.note("left_out_to_fit"_msg(joined(layout.left_out, ", ")));
    return text;
}

std::string labelled_line(const Message& label, const Message& value, const Style& style) {
    constexpr size_t k_margin = 13;
    const std::string text = printable(value.text());
    const std::string lines = style.width > k_margin ? wrap(std::string(k_margin, ' ') + text, style.width,
                                                            std::string(k_margin, ' '))
                                                           .substr(k_margin)
                                                     : text + "\n";
    const std::string name = label.text();
    const size_t padding = k_margin - 2 - std::min(display_width(name), k_margin - 3);
    return value.empty() ? "" : "  " + name + std::string(padding, ' ') + lines;
}

}  // namespace gpu_report
