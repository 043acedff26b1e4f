#include "reporter/render/table.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "reporter/util/display_text.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_gap = 2;
constexpr size_t k_narrowest = 8;

std::string_view take_cell(std::string_view& cells) {
    const std::string_view cell(cells.begin(), std::ranges::find(cells, '\t'));
    cells.remove_prefix(cell.size() + 1);
    return cell;
}

}  // namespace

Table::Cell::Cell(std::string_view text, std::string_view ink) : shown(printable(text)), colour(ink) {}

Table::Table(std::vector<Column> columns) : m_columns(std::move(columns)) {
    for (const Column& column : m_columns) {
        m_widths.push_back(display_width(column.title.text()));
    }
}

void Table::add(const Row& row) {
    for (size_t i = 0; i < row.size(); ++i) {
        if (!row[i].colour.empty()) {
            m_colours.emplace_back(m_cells.size(), row[i].colour);
        }
        m_widths.at(i) = std::max(m_widths.at(i), display_width(row[i].shown));
        m_cells.append(row[i].shown).push_back('\t');
    }
    m_cells += '\n';
    ++m_rows;
}

void Table::add_shown(std::string_view cells) {
    m_cells.append(cells).push_back('\n');
    ++m_rows;
    for (size_t i = 0; !cells.empty(); ++i) {
        m_widths.at(i) = std::max(m_widths.at(i), display_width(take_cell(cells)));
    }
}

void Table::add_note(const Message& message) {
    if (!message.empty()) {
        m_notes.emplace(m_rows, printable(message.text()));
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
    Layout whole{std::vector<size_t>(m_columns.size()), m_widths};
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

std::string Table::draw(const Style& style) const {
    const Layout layout = layout_for(style.width);
    std::string text;
    text.reserve((layout.total() + 1) * (m_rows + 1));
    // The padding that is due before whatever comes next on the line.
    size_t blanks = 0;
    const auto draw_cell = [&](size_t i, std::string_view cell, std::string_view colour) {
        std::string cut;
        size_t width = display_width(cell);
        if (width > layout.widths[i]) {
            cell = cut = shorten(cell, layout.widths[i]);
            width = display_width(cell);
        }
        const size_t padding = layout.widths[i] - std::min(layout.widths[i], width);
        const bool is_right = m_columns[i].kind == Column::right;
        text.append(blanks + (is_right ? padding : 0), ' ');
        colour.empty() ? text.append(cell) : text.append(style.paint(cell, colour));
        blanks = (is_right ? 0 : padding) + layout.gap;
    };
    const auto end_line = [&] {
        text.resize(text.find_last_not_of(' ') + 1);
        text += '\n';
        blanks = 0;
    };
    for (const size_t i : layout.shown) {
        draw_cell(i, printable(m_columns[i].title.text()), ink::k_bold);
    }
    end_line();
    auto note = m_notes.begin();
    auto colour = m_colours.begin();
    std::string_view rest = m_cells;
    for (size_t row = 0; row < m_rows; ++row, rest.remove_prefix(1)) {
        auto shown = layout.shown.begin();
        for (size_t i = 0; rest.front() != '\n'; ++i) {
            const bool has_colour =
                colour != m_colours.end() && colour->first == m_cells.size() - rest.size();
            const std::string_view ink = has_colour ? colour++->second : "";
            const std::string_view cell = take_cell(rest);
            if (shown != layout.shown.end() && *shown == i) {
                draw_cell(*shown++, cell, ink);
            }
        }
        end_line();
        for (; note != m_notes.end() && note->first <= row + 1; ++note) {
            text += wrap("    " + note->second, style.page_width(), "    ");
        }
    }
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
